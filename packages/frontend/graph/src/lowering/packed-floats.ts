/**
 * Multiplies codes as floats, exactly. Each costs three instructions:
 *
 *   word & mask | exponent   is the f32 `base + code`, where the exponent makes the code's lowest bit count 1
 *   − (base + zero)          is exact
 *   · term + sum             and the sum of all the codes that share a scale is scaled once
 */
import { arithmetic, type Builder, f32, type Value } from "@core/ir";
import { range } from "@dialect/gpu-layout";
import { throughLayout } from "./gemv.ts";
import { type Multiplier, sumOfProducts, unstacked } from "./packed-multiplier.ts";

/** The bits of an f32's fraction. */
const fractionBits = 23;

interface Code {
  /** The f32 `base + code`. */
  readonly float: Value;
  readonly base: number;
}

/** The codes of each of a tile's words. Those that lie above the fraction are first shifted down by half a word. */
function codesOf(builder: Builder, words: Value, bits: number): Code[] {
  const { and, bitcast, or, shiftRight } = arithmetic(builder);
  const upper = shiftRight(words, 16);
  return range(32, bits).map((first) => {
    const [source, place] = first + bits <= fractionBits ? [words, first] : [upper, first - 16];
    const joined = or(and(source, (2 ** bits - 1) * 2 ** place), (127 + fractionBits - place) * 2 ** fractionBits);
    return { float: bitcast(joined, f32), base: 2 ** (fractionBits - place) };
  });
}

/** For vectors of so many codes, of so many bits. */
export const asFloats = (codes: number, bits: number): Multiplier => ({
  run: 4,
  registers: codes,
  take(elements, terms, layoutOf) {
    const { builder } = elements;
    const { add, sub } = arithmetic(builder);
    const planes = unstacked(builder, throughLayout(builder, terms, layoutOf(codes)), [1, 0]);
    return ({ words, bias, quantisers, hasWholeZeros }) => {
      const byScale = new Map<Value, [Value, Value][]>();
      for (const [at, { float, base }] of words.flatMap((word) => codesOf(builder, word, bits)).entries()) {
        const { scale, zero } = quantisers[at];
        const origin = zero && elements.together([zero, float])[0];
        const steps =
          origin && hasWholeZeros ? sub(float, add(origin, base + bias)) : sub(sub(float, base + bias), origin ?? 0);
        byScale.set(scale, [...(byScale.get(scale) ?? []), [planes[at], steps]]);
      }
      return sumOfProducts(
        elements,
        [...byScale].map(([scale, pairs]) => [scale, sumOfProducts(elements, pairs)]),
      );
    };
  },
});
