/**
 * Multiplies codes as bytes, four to an instruction (dp4a), which takes half the time that floats do.
 *
 * The terms of a vector become whole multiples of one power of two, with 22 bits for the greatest, and each is written as three
 * signed digits in base 256. So a term keeps more bits than half precision gives it, unless a neighbour is 2,000 times as great.
 *
 *   word              c7 c6│c5 c4│c3 c2│c1 c0      codes of 4 bits have two phases
 *   phase 0            0 c6│ 0 c4│ 0 c2│ 0 c0      by  digit d of terms 6, 4, 2 and 0
 *   phase 1            0 c7│ 0 c5│ 0 c3│ 0 c1      by  digit d of terms 7, 5, 3 and 1
 */
import { arith, arithmetic, type Builder, f32, i32, u32, type Value } from "@core/ir";
import { block, type Layout, range } from "@dialect/gpu-layout";
import type { TileElements } from "./elements.ts";
import { throughLayout } from "./gemv.ts";
import { type Multiplier, type Quantiser, sumOfProducts, unstacked, type Vectors } from "./packed-multiplier.ts";

const { TileType, tileType } = block;

const digits = 3;
/** Each row has a sum for each digit. With fewer registers for those, ptxas spills. */
const sumsInFlight = 16;
const [eachByte, topBits] = [0x01010101, 0x80808080];

/** Whether the codes of each word share their scale and their zero. */
export const suitsDigits = (quantisers: readonly Quantiser[], bits: number): boolean =>
  quantisers.every(({ scale, zero }, at) => {
    const first = quantisers[at - (at % (32 / bits))];
    return scale === first.scale && zero === first.zero;
  });

/** An integer of under 22 bits that is added to this lands in the fraction. Its digits are then the lower bytes, less 128, 128 and 64. */
const landing = 2 ** 23 + 0x408080;

/** The terms as those bits, and for each vector the unit that they count. That is NaN where a term is not finite. */
function inFixedPoint(elements: TileElements, terms: Value): [bits: Value, unit: Value] {
  const { builder } = elements;
  const { add, and, bitcast, max, mul, number, sub } = arithmetic(builder);
  const source = builder.value(arith.Abs, { source: terms });
  const greatest = builder.value(block.Reduce, { source, kind: "max", axis: 1 });
  // The margin leaves room for the lower digits' 128s, and the floor keeps both powers within f32.
  const exponent = and(bitcast(max(mul(greatest, 2 ** -21 * 1.01), 2 ** -126), u32), 0x7f800000);
  const [left, right] = elements.together([terms, bitcast(sub(0x7f000000, exponent), f32)]);
  const landed = builder.value(arith.Fma, { left, right, addend: number(landing, left.type) });
  return [bitcast(landed, u32), add(bitcast(exponent, f32), sub(greatest, greatest))];
}

/** For each digit, a word of that digit of four terms. It transposes their bytes in two rounds. */
function digitsOf(builder: Builder, [a, b, c, d]: readonly Value[]): Value[] {
  const { add, and, mul, or, shiftRight, xor } = arithmetic(builder);
  const zipped = (low: Value, high: Value, by: number, mask: number): Value[] => [
    or(and(low, mask), mul(and(high, mask), 2 ** by)),
    or(and(shiftRight(low, by), mask), and(high, mask * 2 ** by)),
  ];
  const [first, second] = [zipped(a, b, 8, 0x00ff00ff), zipped(c, d, 8, 0x00ff00ff)];
  const [[lowest, highest], [middle]] = [0, 1].map((at) => zipped(first[at], second[at], 16, 0xffff));
  return [lowest, middle, add(highest, 64 * eachByte)].map((biased) => xor(biased, topBits));
}

/** Brings each thread its own row of each tile, behind one barrier. Gives those as columns. */
function exchanged(builder: Builder, tiles: readonly Value[], layoutOf: (columns: number) => Layout): Value[][] {
  const windows = tiles.map((value) => {
    const { element, shape } = tileType(value);
    const window = block.wholeWindow(builder, builder.value(block.Allocate, {}, new block.SharedType(element, shape)));
    builder.create(block.Store, { value, window });
    return window;
  });
  return windows.map((window, at) => {
    const type = tileType(tiles[at]);
    const loaded = builder.value(block.Load, { window }, type);
    return unstacked(builder, throughLayout(builder, loaded, layoutOf(type.shape[1])), [1, 0]);
  });
}

/** For vectors of so many codes, of so many bits. */
export const asDigits = (codes: number, bits: number): Multiplier => ({
  run: 32 / bits,
  registers: (digits * codes) / 4 + 1 + sumsInFlight,
  take(elements, terms, layoutOf) {
    const { builder } = elements;
    const { and, bitcast, cast, mul, number, shiftRight, sub, xor } = arithmetic(builder);
    const [phases, perWord] = [8 / bits, 32 / bits];
    const [source, unit] = inFixedPoint(elements, terms);
    const byWords = new TileType(u32, [tileType(terms).shape[0], codes / perWord, perWord]);
    const places = unstacked(builder, builder.value(block.Reshape, { source }, byWords), [0, 1]);
    const written = range(phases).flatMap((phase) =>
      digitsOf(
        builder,
        places.filter((_, at) => at % phases === phase),
      ),
    );
    /** By phase and digit, and then by word. */
    const [[ownUnit], ...planes] = exchanged(builder, [unit, ...written], layoutOf);

    /** Σ byte · term, in units, over some words. `bytesOf` gives a word's bytes in a phase. */
    function dot(words: readonly number[], bytesOf: (word: number, phase: number) => Value): Value {
      let sums: Value[] = [];
      for (const word of words)
        for (const phase of range(phases)) {
          const bytes = bytesOf(word, phase);
          sums = range(digits).map((digit) => {
            const pair = elements.together([bytes, planes[phase * digits + digit][word]]);
            const [left, right] = pair.map((each) => bitcast(each, i32));
            return builder.value(arith.DotBytes, { left, right, addend: sums[digit] ?? number(0, left.type) });
          });
        }
      return sums
        .map((sum) => cast(sum, f32))
        .reduceRight((left, addend) => builder.value(arith.Fma, { left, right: number(256, left.type), addend }));
    }

    return ({ words, bias, quantisers }: Vectors) => {
      // A code of 8 bits is a signed byte once its top bit is flipped, and is then less by 128.
      const [flip, lowered] = bits === 8 ? [topBits, 128] : [0, 0];
      const bytesOf = (word: number, phase: number): Value =>
        xor(and(shiftRight(words[word], bits * phase), (2 ** bits - 1) * eachByte), flip);
      const ones = number(eachByte, planes[0][0].type);
      const ofWords = quantisers.filter((_, at) => at % perWord === 0);
      const isAlike = (a: Quantiser, b: Quantiser): boolean => a.scale === b.scale && a.zero === b.zero;
      const scaled = ofWords
        .filter((each, at) => ofWords.findIndex((other) => isAlike(each, other)) === at)
        .map((quantiser) => {
          const own = [...ofWords.keys()].filter((word) => isAlike(quantiser, ofWords[word]));
          const { scale, zero } = quantiser;
          const origin = zero ? sub(lowered - bias, zero) : number(lowered - bias, scale.type);
          const [left, right, addend] = elements.together([origin, dot(own, () => ones), dot(own, bytesOf)]);
          return [scale, builder.value(arith.Fma, { left, right, addend })] as const;
        });
      return mul(...elements.together([sumOfProducts(elements, scaled), ownUnit]));
    };
  },
});
