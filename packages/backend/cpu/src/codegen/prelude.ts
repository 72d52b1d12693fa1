/** What every generated file starts with. It includes no header, which would take longer to read than the rest does to compile. */
import { bf16, dtypes, type FloatEncoding, f32, formatOf } from "@core/ir";
import type { ProcessorInfo } from "@core/runtime";
import { literal } from "./scalars.ts";

const basics = `${[8, 16, 32, 64].map((bits) => `typedef __INT${bits}_TYPE__ i${bits}; typedef __UINT${bits}_TYPE__ u${bits};`).join("\n")}
typedef float f32; typedef double f64;
typedef struct { i64 site, point, detail; } Fault;
#define INLINE static inline __attribute__((always_inline))
#define FAULT(SITE, DETAIL) { *fault = (Fault){SITE, point, DETAIL}; return; }
#define VECTOR(T, LANES) __attribute__((vector_size(LANES * sizeof(T)), aligned(sizeof(T)))) T
INLINE i64 least(i64 a, i64 b) { return a < b ? a : b; }
INLINE i64 greatest(i64 a, i64 b) { return a > b ? a : b; }
INLINE int is_inexact(f64 x) { return __builtin_fabs(x) > ${Number.MAX_SAFE_INTEGER}.0; }`;

const floatBasics = (bits: number): string =>
  `INLINE uN bits_of_fN(fN x) { return ((union { fN x; uN bits; }){x}).bits; }
INLINE fN fN_of_bits(uN bits) { return ((union { uN bits; fN x; }){bits}).x; }
// Where the two are equal or unordered, the choices differ, and their bits together make the right zero, or a NaN.
INLINE fN min_fN(fN a, fN b) { return fN_of_bits(bits_of_fN(a < b ? a : b) | bits_of_fN(b < a ? b : a)); }
INLINE fN max_fN(fN a, fN b) { return -min_fN(-a, -b); }`.replace(/(?<=[uf])N/g, `${bits}`);

const single = (value: number): string => literal(value, f32);

/** `round` gives the nearest value, and `encode` takes only such values. */
function narrowFloat(name: string, largest: number, encoding: FloatEncoding): string {
  const { fractionBits, bias, signBit, largestBits, nanBits, saturates, hasInfinity, hasNegativeZero } = encoding;
  const [dropped, smallest, infinity] = [23 - fractionBits, 2 ** (1 - bias), single(Infinity)];
  const [rebias, signShift] = [(127 - bias) * 2 ** 23, 31 - Math.log2(signBit)];
  const past = !saturates
    ? infinity
    : hasInfinity
      ? `(size == ${infinity} ? size : ${single(largest)})`
      : single(largest);
  return `INLINE f32 round_${name}(f32 x) {
  const f32 size = __builtin_fabsf(x), scale = size < ${single(smallest)} ? ${single(smallest)} : size < ${single(largest)} ? size : ${single(largest)};
  // The addition rounds, since this number's last bit is the format's.
  const f32 shift = f32_of_bits((bits_of_f32(scale) & 0x7f800000u) + (${dropped}u << 23)), near = size + shift - shift;
  const f32 result = __builtin_copysignf(near > ${single(largest)} ? ${past} : near, x);
  return ${hasNegativeZero ? "result" : "result + 0.0f"};
}
INLINE u32 encode_${name}(f32 x) {
  const f32 size = __builtin_fabsf(x), small = size < ${single(smallest)} ? size : 0;
  const u32 bits = size < ${single(smallest)} ? (u32)(i32)(small * ${single(2 ** fractionBits / smallest)}) : (bits_of_f32(size) - ${rebias}u) >> ${dropped};
  return x != x ? ${nanBits} : (size > ${single(largest)} ? ${largestBits + 1} : bits) | (bits_of_f32(x) >> ${signShift} & ${signBit});
}
INLINE f32 decode_${name}(u32 bits) {
  const u32 rest = bits & ${signBit - 1};
  const f32 size = rest < ${2 ** fractionBits} ? (i32)rest * ${single(smallest / 2 ** fractionBits)} : f32_of_bits((rest << ${dropped}) + ${rebias}u);
  const u32 sized = bits_of_f32(rest > ${largestBits} ? ${infinity} : size) | (bits & ${signBit}) << ${signShift};
  return (bits == ${nanBits}) | (rest > ${largestBits + Number(hasInfinity)}) ? ${single(Number.NaN)} : f32_of_bits(sized);
}`;
}

const brainFloat = `INLINE f32 round_bf16(f32 x) {
  const u32 bits = bits_of_f32(x);
  return f32_of_bits(x != x ? 0x7fc00000u : (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000u);
}
INLINE u32 encode_bf16(f32 x) { return x != x ? 0x7fff : bits_of_f32(x) >> 16; }
INLINE f32 decode_bf16(u32 bits) { return f32_of_bits(bits << 16); }`;

const narrowFloats = Object.values(dtypes).flatMap((dtype) => {
  const format = formatOf(dtype);
  return !format?.encoding
    ? []
    : dtype === bf16
      ? brainFloat
      : narrowFloat(dtype.name, format.largest, format.encoding);
});

/** The lowest coefficient first. */
const polynomial = (x: string, coefficients: readonly number[]): string =>
  coefficients.map(single).reduceRight((higher, own) => `muladd(${higher}, ${x}, ${own})`);

/** 2ʳ, for an `r` within ½ of 0. */
const powerOfR = polynomial(
  "r",
  [1, 0.693147182, 0.240226477, 0.0555033237, 0.00961843692, 0.0013398875, 0.000153533605],
);

/** The coefficients are minimax fits, each good to 5e-9 over its range. The results are within 2 units in the last place. */
const functions = `#ifdef __FP_FAST_FMAF
#define muladd __builtin_fmaf
#else
#define muladd(a, b, c) ((a) * (b) + (c))
#endif
// Added to a number, it leaves the nearest integer in the low bits.
#define INTEGER_SHIFT 12582912.0f
// For low < 0 < high. It compares bits, since gcc would copy all that follows a choice between floats for each outcome. NaN gives a bound.
INLINE f32 within(f32 x, f32 low, f32 high) {
  const u32 bits = bits_of_f32(x), lowest = bits_of_f32(low);
  const i32 raised = bits < lowest ? bits : lowest, highest = bits_of_f32(high);
  return f32_of_bits(raised < highest ? raised : highest);
}
// near · 2ⁿ, in two steps, which reach the subnormal numbers and infinity. A result that underflows is slow on some processors,
// and a mask makes many. So those of a number below the floor are zeros from the start.
INLINE f32 scaled(f32 near, f32 shifted, f32 given, f32 floor) {
  const u32 power = bits_of_f32(shifted) << 23, half = (i32)power >> 1 & 0xff800000u;
  const u32 rest = (power - half + bits_of_f32(1)) & -(u32)(given >= floor);
  return f32_of_bits(bits_of_f32(near) + half) * f32_of_bits(rest | -(u32)(given != given));
}
INLINE f32 exp2_f32(f32 given) {
  const f32 x = within(given, -151, 129), shifted = x + INTEGER_SHIFT, r = x - (shifted - INTEGER_SHIFT);
  return scaled(${powerOfR}, shifted, given, -151);
}
INLINE f32 exp_f32(f32 given) {
  const f32 x = within(given, -105, 89), shifted = muladd(x, ${single(Math.LOG2E)}, INTEGER_SHIFT), power = shifted - INTEGER_SHIFT;
  const f32 r = muladd(power, ${single(0.693359375 - Math.LN2)}, muladd(power, -0.693359375f, x));
  const f32 near = 1 + muladd(${polynomial("r", [0.49999994, 0.166665211, 0.041668389, 0.00836873613, 0.0013814558])}, r * r, r);
  return scaled(near, shifted, given, -105);
}
INLINE f32 tanh_f32(f32 x) {
  const f32 size = __builtin_fabsf(x), square = x * x;
  const f32 near = muladd(${polynomial("square", [-0.333332837, 0.133314908, -0.0537434965, 0.0206505787, -0.00571703678])}, square * size, size);
  const f32 far = 1 - 2 / (exp_f32(2 * size) + 1);
  return __builtin_copysignf(size < 0.625f ? near : far, x);
}
INLINE f32 erf_f32(f32 x) {
  const f32 size = __builtin_fabsf(x), square = x * x, past = within(size, -4, 4) - 1;
  const f32 near = muladd(${polynomial("square", [0.128379166, -0.37612626, 0.112836003, -0.0268544443, 0.00518953521, -0.000802084105, 7.8891193e-5])}, size, size);
  // The base-2 logarithm of erfc, which lies between −26 and −2 where it counts.
  const f32 power = ${polynomial("past", [-2.66841674, -3.80722427, -1.2163626, -0.0598728396, 0.0142695466, -0.0026346012, 0.00026772797])};
  const f32 shifted = power + INTEGER_SHIFT, r = power - (shifted - INTEGER_SHIFT);
  const f32 rest = ${powerOfR};
  const f32 far = muladd(-rest, f32_of_bits((bits_of_f32(shifted) + 127) << 23), 1);
  return __builtin_copysignf(size >= 1 ? far : near, x);
}`;

/** `runs.ts` says what these are for. Each shortens `*run` until what it gives holds for that many elements. */
const runs = `INLINE void keep_within(i64 first, i64 step, i64 low, i64 high, i64* run) {
  const i64 last = first + step * (*run - 1);
  if (first < low || first > high || step < -(1ll << 32) || step > 1ll << 32 || last < low || last > high) *run = 1;
}
// Whether a < b stays as it is.
INLINE void keep_order(i64 a, i64 b, i64 step, i64* run) {
  const i64 gap = a - b, far = 1ll << 61;
  if (a < -far || a > far || b < -far || b > far) *run = 1;
  else if ((gap < 0) != (gap + step * (*run - 1) < 0)) *run = gap < 0 ? (step - 1 - gap) / step : gap / -step + 1;
}
// The step of the quotient.
INLINE i64 keep_quotient(i64 a, i64 step, i64 b, i64* run) {
  if (step == 0 || *run == 1) return 0;
  if (a < 0 || step < 0 || b <= 0 || b > 1ll << 61) return *run = 1, 0;
  if (step >= b && step % b == 0) return step / b;
  return *run = least(*run, (b - a % b + step - 1) / step), 0;
}`;

/** The sum of a row of f32, in any order. */
function rowSum(lanes: number): string {
  const halves = Array.from({ length: Math.log2(lanes) }, (_, turn) => {
    const width = lanes >> (turn + 1);
    const half = (from: number): string =>
      `{${Array.from({ length: width }, (_, at) => `v${2 * width}[${from + at}]`)}}`;
    return `const VECTOR(f32, ${width}) a${width} = ${half(0)}, b${width} = ${half(width)}, v${width} = a${width} + b${width};`;
  });
  return `static __attribute__((noinline)) f32 add_of_row(const f32* row, i64 length) {
  typedef VECTOR(f32, ${lanes}) Lanes;
  Lanes a = -(Lanes){0}, b = a;
  i64 at = 0;
  for (; at + ${2 * lanes} <= length; at += ${2 * lanes}) a += *(const Lanes*)(row + at), b += *(const Lanes*)(row + at + ${lanes});
  if (at + ${lanes} <= length) a += *(const Lanes*)(row + at), at += ${lanes};
  const Lanes v${lanes} = a + b;
  ${halves.join("\n  ")}
  f32 total = v1[0];
  for (; at < length; at++) total += row[at];
  return total;
}`;
}

/**
 * A row's greatest f32, from its bits as integers, which C may compare in any order. Among floats of one sign the bits rise with the
 * magnitude, and NaN has the greatest. With every sign flipped, it finds the least.
 */
const rowExtremes = `INLINE f32 extreme_of_row(const f32* row, i64 length, u32 flip) {
  i32 positive = -1;
  u32 nearest = -1, farthest = 0;
  for (i64 at = 0; at < length; at++) {
    const u32 bits = bits_of_f32(row[at]) ^ flip;
    positive = (i32)bits > positive ? (i32)bits : positive;
    nearest = bits < nearest ? bits : nearest;
    farthest = bits > farthest ? bits : farthest;
  }
  return f32_of_bits((farthest > 0xff800000u ? farthest : positive >= 0 ? positive : nearest) ^ flip);
}
static __attribute__((noinline)) f32 max_of_row(const f32* row, i64 length) { return extreme_of_row(row, length, 0); }
static __attribute__((noinline)) f32 min_of_row(const f32* row, i64 length) { return extreme_of_row(row, length, 1u << 31); }`;

/** to[i][j] = from[j][i], for elements of 32 bits. */
const transposition = `static __attribute__((noinline)) void transpose(f32* to, i64 to_step, const f32* from, i64 from_step, i64 rows, i64 columns) {
  typedef VECTOR(f32, 4) Four;
  for (i64 j = 0; j + 4 <= columns; j += 4)
    for (i64 i = 0; i + 4 <= rows; i += 4) {
      const f32* at = from + j * from_step + i;
      const Four a = *(const Four*)at, b = *(const Four*)(at + from_step), c = *(const Four*)(at + 2 * from_step), d = *(const Four*)(at + 3 * from_step);
      const Four p = {a[0], b[0], a[1], b[1]}, q = {c[0], d[0], c[1], d[1]}, r = {a[2], b[2], a[3], b[3]}, s = {c[2], d[2], c[3], d[3]};
      *(Four*)(to + i * to_step + j) = (Four){p[0], p[1], q[0], q[1]};
      *(Four*)(to + (i + 1) * to_step + j) = (Four){p[2], p[3], q[2], q[3]};
      *(Four*)(to + (i + 2) * to_step + j) = (Four){r[0], r[1], s[0], s[1]};
      *(Four*)(to + (i + 3) * to_step + j) = (Four){r[2], r[3], s[2], s[3]};
    }
  for (i64 i = 0; i < rows; i++)
    for (i64 j = i < rows - rows % 4 ? columns - columns % 4 : 0; j < columns; j++) to[i * to_step + j] = from[j * from_step + i];
}`;

/** The compiler drops what is not used. */
export const preludeFor = ({ vectorBytes }: ProcessorInfo): string =>
  [
    basics,
    floatBasics(32),
    floatBasics(64),
    ...narrowFloats,
    functions,
    runs,
    rowSum(vectorBytes / 4),
    rowExtremes,
    transposition,
  ].join("\n");
