/** Floating-point formats that JavaScript lacks: rounding to them, and their bit patterns. */

export interface FloatFormat {
  /** The nearest value of the format, ties to even. Past the largest it is infinite. */
  round(value: number): number;
  /** The bits of `round(value)`. */
  encode(value: number): number;
  decode(bits: number): number;
}

const double = new Float64Array(1);
const doubleWords = new Uint32Array(double.buffer);

/** ⌊log₂ magnitude⌋, read from the double's own exponent. */
function exponentOf(magnitude: number): number {
  double[0] = magnitude;
  return (doubleWords[1] >>> 20) - 1023;
}

function floatFormat(exponentBits: number, fractionBits: number): FloatFormat {
  const bias = 2 ** (exponentBits - 1) - 1;
  const signBit = 1 << (exponentBits + fractionBits);
  const one = 1 << fractionBits;
  const infinityBits = signBit - one;
  const largest = (2 - 1 / one) * 2 ** bias;
  /** The distance between neighbours, by biased exponent. Subnormals are spaced as the first normals are. */
  const spacing = Float64Array.from({ length: 2 * bias + 2 }, (_, e) => 2 ** (Math.max(e, 1) - bias - fractionBits));
  const biasedExponent = (magnitude: number): number =>
    Math.min(Math.max(exponentOf(magnitude) + bias, 1), 2 * bias + 1);

  function round(value: number): number {
    const magnitude = Math.abs(value);
    if (!(magnitude > 0)) return value;
    // A double near 2^52 steps has no bit below one step, so the addition itself rounds to even.
    const shift = spacing[biasedExponent(magnitude)] * 2 ** 52;
    const rounded = magnitude + shift - shift;
    const result = rounded > largest ? Number.POSITIVE_INFINITY : rounded;
    return value < 0 ? -result : result;
  }

  function encode(value: number): number {
    if (Number.isNaN(value)) return signBit - 1;
    const sign = value < 0 || Object.is(value, -0) ? signBit : 0;
    const magnitude = Math.abs(round(value));
    if (magnitude > largest) return sign | infinityBits;
    const exponent = biasedExponent(magnitude);
    return sign | ((exponent - 1) * one + magnitude / spacing[exponent]);
  }

  function decode(bits: number): number {
    const unsigned = bits & (signBit - 1);
    if (unsigned > infinityBits) return Number.NaN;
    const exponent = unsigned >> fractionBits;
    const steps = (unsigned & (one - 1)) + (exponent > 0 ? one : 0);
    const magnitude = unsigned === infinityBits ? Number.POSITIVE_INFINITY : steps * spacing[exponent];
    return bits & signBit ? -magnitude : magnitude;
  }

  return { round, encode, decode };
}

export const floatFormats = { f16: floatFormat(5, 10), bf16: floatFormat(8, 7) } as const;
