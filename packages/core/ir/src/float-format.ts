/** Floating-point formats that JavaScript lacks: rounding to them, and their bit patterns. */
import type { DType, DTypeName } from "./dtype.ts";

/** How a format's bits are laid out, for a back end that has no instruction for it. */
export interface FloatEncoding {
  readonly fractionBits: number;
  readonly bias: number;
  readonly signBit: number;
  /** Those of the largest value. With an infinity, one more are its bits, and all above are NaN. */
  readonly largestBits: number;
  readonly nanBits: number;
  readonly saturates: boolean;
  readonly hasInfinity: boolean;
  readonly hasNegativeZero: boolean;
}

export interface FloatFormat {
  /** @internal A coded type has none. */
  readonly encoding?: FloatEncoding;
  /** The greatest finite value. */
  readonly largest: number;
  /** The nearest value of the format, ties to even. Past the largest it is infinite, unless the format saturates. */
  round(value: number): number;
  /** The bits of `round(value)`. */
  encode(value: number): number;
  decode(bits: number): number;
  /** The value of every bit pattern. */
  table(): Float32Array;
}

interface Extremes {
  /** Whether a finite value past the largest becomes the largest. */
  readonly saturates?: boolean;
  /** Without, the top exponent holds numbers too, only all ones is NaN, and an infinity becomes the largest. */
  readonly hasInfinity?: boolean;
  /** Without, its code is the only NaN, all ones is a number, and the bias is one more. */
  readonly hasNegativeZero?: boolean;
}

const double = new Float64Array(1);
const doubleWords = new Uint32Array(double.buffer);

/** ⌊log₂ magnitude⌋, read from the double's own exponent. */
function exponentOf(magnitude: number): number {
  double[0] = magnitude;
  return (doubleWords[1] >>> 20) - 1023;
}

function floatFormat(
  exponentBits: number,
  fractionBits: number,
  { saturates = false, hasInfinity = true, hasNegativeZero = true }: Extremes = {},
): FloatFormat {
  const topExponent = 2 ** exponentBits - 1;
  const bias = 2 ** (exponentBits - 1) - (hasNegativeZero ? 1 : 0);
  const signBit = 1 << (exponentBits + fractionBits);
  const one = 1 << fractionBits;
  const largestBits = signBit - 1 - (hasInfinity ? one : hasNegativeZero ? 1 : 0);
  const nanBits = hasNegativeZero ? signBit - 1 : signBit;
  /** The distance between neighbours, by biased exponent. Subnormals are spaced as the first normals are. */
  const spacing = Float64Array.from({ length: topExponent + 1 }, (_, e) => 2 ** (Math.max(e, 1) - bias - fractionBits));
  const biasedExponent = (magnitude: number): number =>
    Math.min(Math.max(exponentOf(magnitude) + bias, 1), topExponent);
  const largest = decode(largestBits);
  const overflow = saturates ? largest : Number.POSITIVE_INFINITY;
  let values: Float32Array | undefined;

  function round(value: number): number {
    const magnitude = Math.abs(value);
    if (!hasNegativeZero && magnitude <= spacing[0] / 2) return 0;
    if (!(magnitude > 0) || (hasInfinity && magnitude === Number.POSITIVE_INFINITY)) return value;
    // A double near 2^52 steps has no bit below one step, so the addition itself rounds to even.
    const shift = spacing[biasedExponent(magnitude)] * 2 ** 52;
    const rounded = magnitude + shift - shift;
    const result = rounded > largest ? overflow : rounded;
    return value < 0 ? -result : result;
  }

  function encode(value: number): number {
    if (Number.isNaN(value)) return nanBits;
    const rounded = round(value);
    const sign = rounded < 0 || Object.is(rounded, -0) ? signBit : 0;
    const magnitude = Math.abs(rounded);
    if (magnitude > largest) return sign | (largestBits + 1);
    const exponent = biasedExponent(magnitude);
    return sign | ((exponent - 1) * one + magnitude / spacing[exponent]);
  }

  function decode(bits: number): number {
    const unsigned = bits & (signBit - 1);
    if (bits === nanBits || unsigned > largestBits + (hasInfinity ? 1 : 0)) return Number.NaN;
    const exponent = unsigned >> fractionBits;
    const steps = (unsigned & (one - 1)) + (exponent > 0 ? one : 0);
    const magnitude = unsigned > largestBits ? Number.POSITIVE_INFINITY : steps * spacing[exponent];
    return bits & signBit ? -magnitude : magnitude;
  }

  function table(): Float32Array {
    values ??= new Float32Array(2 * signBit).map((_, bits) => decode(bits));
    return values;
  }

  const encoding = { fractionBits, bias, signBit, largestBits, nanBits, saturates, hasInfinity, hasNegativeZero };
  return { encoding, largest, round, encode, decode, table };
}

/** A format of a few values, each at the position of its bits. */
function listedFormat(values: readonly number[], encode: FloatFormat["encode"]): FloatFormat {
  const [table, largest] = [Float32Array.from(values), Math.max(...values.filter(Number.isFinite))];
  return {
    largest,
    round: (value) => values[encode(value)],
    encode,
    decode: (bits) => values[bits],
    table: () => table,
  };
}

const fourBitMagnitudes = [0, 0.5, 1, 1.5, 2, 3, 4, 6];

/** It saturates, and NaN gives zero. */
function encodeFourBits(value: number): number {
  const passes = (below: number, code: number): boolean => {
    const middle = (below + fourBitMagnitudes[code + 1]) / 2;
    return Math.abs(value) > middle || (Math.abs(value) === middle && code % 2 === 1);
  };
  return fourBitMagnitudes.filter(passes).length + (value < 0 || Object.is(value, -0) ? 8 : 0);
}

function encodeScale(value: number): number {
  const magnitude = Math.abs(value);
  const power = exponentOf(magnitude) + Number(magnitude > 2 ** exponentOf(magnitude));
  return Number.isNaN(value) ? 255 : Math.min(Math.max(power + 127, 0), 254);
}

export const floatFormats = {
  f4e2m1: listedFormat([...fourBitMagnitudes, ...fourBitMagnitudes.map((magnitude) => -magnitude)], encodeFourBits),
  f8e8m0: listedFormat([...Array.from({ length: 255 }, (_, bits) => 2 ** (bits - 127)), Number.NaN], encodeScale),
  f8e4m3: floatFormat(4, 3, { saturates: true, hasInfinity: false }),
  f8e5m2: floatFormat(5, 2, { saturates: true }),
  f8e4m3fnuz: floatFormat(4, 3, { saturates: true, hasInfinity: false, hasNegativeZero: false }),
  f8e5m2fnuz: floatFormat(5, 2, { saturates: true, hasInfinity: false, hasNegativeZero: false }),
  f16: floatFormat(5, 10),
  bf16: floatFormat(8, 7),
} as const;

const formatsByName: Partial<Record<DTypeName, FloatFormat>> = floatFormats;

/** Undefined for the types that JavaScript has arrays of. */
export const formatOf = ({ name }: DType): FloatFormat | undefined => formatsByName[name];
