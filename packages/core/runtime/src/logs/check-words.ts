/**
 * The two words of i64 in which a kernel reports an element that fails a check. Both stay zero while none does.
 *
 *   any:    an offender, by a store that no other can tear. Of a float, 1.
 *   first:  the greatest of (lastPosition + 1 − position) · 2³² + the offender as 32 bits, by an atomic
 *
 * The second makes the report the same on every device. The first is exact, and needs no atomic on the host's memory, which some
 * buses lack.
 */
export const checkWords = { count: 2, any: 0, first: 1, lastPosition: 2 ** 30, largestOffender: 2 ** 31 - 1 } as const;

export function firstOffenderWord(position: number, offender: number): bigint {
  const { lastPosition, largestOffender } = checkWords;
  const held = Math.max(Math.min(offender, largestOffender), -largestOffender);
  return (BigInt(lastPosition + 1 - Math.min(position, lastPosition)) << 32n) + BigInt(held);
}

export function offenderIn(words: BigInt64Array): bigint {
  const first = BigInt.asIntN(32, words[checkWords.first]);
  return first === 0n || Math.abs(Number(first)) === checkWords.largestOffender ? words[checkWords.any] : first;
}
