/**
 * Products of 8-bit integers by x86's `vpdpbusd`, which adds four terms to each sum at once. So the factors become matrices of words, each
 * of four terms. It takes unsigned bytes on the left and signed ones on the right: a factor of the other kind is shifted by 128, and
 * the sums make up for that.
 */
import { i8, i32 } from "@core/ir";
import { range } from "@dialect/gpu-layout";
import type { Context } from "./context.ts";
import { type Coordinate, cellOf, type Home, origin, textOf } from "./homes.ts";
import { eachElement, rangesOf } from "./loops.ts";
import { fillWith } from "./windows.ts";

export const termsInWord = 4;

/** sums += left · right, of vectors of the type `V` and one word. The two encodings reach different registers. */
export const byteDot = (sums: string, left: string, right: string): string => `{ const V left = (V){0} + ${left};
#ifdef __AVX512VNNI__
__asm__("vpdpbusd %2, %1, %0" : "+v"(${sums}) : "v"(left), "v"(${right}));
#else
__asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(${sums}) : "x"(left), "x"(${right}));
#endif
}`;

function wordsOf(context: Context, bytes: Home, shape: readonly number[], axis: number, isShifted: boolean): Home {
  const packed = shape.with(axis, shape[axis] / termsInWord);
  const words = context.newHome(i32, packed);
  context.writer.touch(bytes.slot);
  eachElement(context, rangesOf(packed), [], (_, at) => {
    const term = (offset: number): Coordinate => ({ counter: `(${termsInWord} * ${textOf(at[axis])})`, offset });
    const parts = range(termsInWord).map(
      (byte) => `(u32)(u8)${cellOf(bytes, at.with(axis, term(byte)))} << ${8 * byte}`,
    );
    return `${cellOf(words, at)} = (${parts.join(" | ")})${isShifted ? " ^ 0x80808080u" : ""};`;
  });
  return words;
}

/** The two factors as words. It also adds to the sums what the shift will take from them. */
export function asWords(context: Context, [a, b]: readonly Home[], sums: Home, [M, N, K]: readonly number[]): Home[] {
  const isSigned = a.dtype === i8;
  const [other, shape, axis, kept] = isSigned ? [b, [K, N], 0, [1, N]] : [a, [M, K], 1, [M, 1]];
  const totals = context.newHome(i32, kept);
  const total = (at: readonly Coordinate[]): string => cellOf(totals, at.with(axis, origin));
  fillWith(context, totals, kept[1 - axis], "0");
  eachElement(context, rangesOf(shape), [], (_, at) => `${total(at)} += ${cellOf(other, at)};`, { isOrdered: true });
  eachElement(
    context,
    rangesOf([M, N]),
    [],
    (_, at) => `${cellOf(sums, at)} += ${isSigned ? -128 : 128} * ${total(at)};`,
  );
  return [wordsOf(context, a, [M, K], 1, isSigned), wordsOf(context, b, [K, N], 0, !isSigned)];
}
