/**
 * The definitions that emitted kernels share, for any vendor. Each is keyed by the name that it defines, and a source
 * gets only those that it mentions. A back end adds its own, and must define `f16_to_float`, `f16_pair`, `bf16_pair`,
 * `compare_and_swap`, and `minimum` and `maximum` with their overloads for floats.
 */
import { packedPrelude } from "./packed.ts";

export type Prelude = Readonly<Record<string, string>>;

const wrapping = (name: string, operator: string): string =>
  `template <typename T> INLINE T ${name}(T a, T b) { return (T)((Unsigned<T>)a ${operator} (Unsigned<T>)b); }`;

/** The helpers that round two floats to finite 8-bit ones. `body` may put a vendor's instruction before the portable way. */
export function f8Pairs(body = (_format: string, portable: string): string => portable): Prelude {
  const helper = (name: string, format: string, fields: string): [string, string] => [
    name,
    `INLINE unsigned ${name}(float low, float high) {\n${body(format, `  return f8_pair<${fields}>(low, high);`)}\n}`,
  ];
  return Object.fromEntries([
    helper("f8e4m3_pair", "e4m3", "3, 0x7e"),
    helper("f8e5m2_finite_pair", "e5m2", "2, 0x7b"),
  ]);
}

/** The helpers that convert two floats to 8-bit integers. `body` may put a vendor's instructions in place of the portable way. */
export function bytePairs(body = (_type: "i8" | "u8", portable: string): string => portable): Prelude {
  const helper = (type: "i8" | "u8", limits: string): [string, string] => {
    const portable = `  return (saturate_to(low, ${limits}) & 0xff) | (saturate_to(high, ${limits}) & 0xff) << 8;`;
    return [`${type}_pair`, `INLINE unsigned ${type}_pair(float low, float high) {\n${body(type, portable)}\n}`];
  };
  return Object.fromEntries([helper("i8", "-128, 127"), helper("u8", "0, 255")]);
}

/** The type and the conversions of an 8-bit float with no −0, which has that many bits of fraction. */
function fnuzHelpers(name: string, fraction: number): Prelude {
  return {
    [name]: `using ${name} = unsigned char;`,
    [`${name}_to_float`]: `INLINE float ${name}_to_float(${name} value) { return fnuz_to_float<${fraction}>(value); }`,
    [`${name}_pair`]: `INLINE unsigned ${name}_pair(float low, float high) { return fnuz_bits<${fraction}>(low) | fnuz_bits<${fraction}>(high) << 8; }`,
  };
}

export const commonPrelude: Prelude = {
  INLINE: "#define INLINE __device__ __forceinline__",
  FOR_EACH: `#define FOR_EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)`,
  f8e4m3: "using f8e4m3 = unsigned char;",
  f8e5m2: "using f8e5m2 = unsigned char;",
  f16: "using f16 = unsigned short;",
  bf16: "using bf16 = unsigned short;",
  shared_memory: "extern __shared__ __attribute__((aligned(1024))) unsigned char shared_memory[];",
  Vector: `// Registers. Every index is a constant once loops are unrolled.
template <typename T, int N> struct Vector {
  T item[N];
  INLINE T& operator[](int i) { return item[i]; }
  INLINE T operator[](int i) const { return item[i]; }
  static INLINE Vector of(T value) { Vector all; FOR_EACH(i, N) all[i] = value; return all; }
};`,
  Packed: `// Narrow elements, side by side in 32-bit registers, the first in the low bits.
template <typename T, int N> struct Packed {
  static constexpr int bits = 8 * sizeof(T), per_word = 32 / bits;
  unsigned word[(N + per_word - 1) / per_word];
  INLINE T operator[](int i) const { return (T)(word[i / per_word] >> i % per_word * bits); }
  // The element must be zero before.
  INLINE void set(int i, T value) { word[i / per_word] |= (value & (1u << bits) - 1) << i % per_word * bits; }
  static INLINE Packed of(T value) { Packed all = {}; FOR_EACH(i, N) all.set(i, value); return all; }
};`,
  slice_of: `template <int First, int N, typename T, int M> INLINE Vector<T, N> slice_of(const Vector<T, M>& whole) {
  Vector<T, N> part;
  FOR_EACH(i, N) part[i] = whole[First + i];
  return part;
}`,
  bits_as: `template <typename To, typename From> INLINE To bits_as(From value) {
  union { From from; To to; } bits = {value};
  return bits.to;
}`,
  Raw: `template <int Bytes> struct Raw;
template <> struct Raw<4> { using Type = unsigned; };
template <> struct Raw<8> { using Type = uint2; };
template <> struct Raw<16> { using Type = uint4; };`,
  load_words: `template <typename T> INLINE T load_words(const void* from) { return bits_as<T>(*(const typename Raw<sizeof(T)>::Type*)from); }`,
  store_words: `template <typename T> INLINE void store_words(void* to, const T& value) {
  using Type = typename Raw<sizeof(T)>::Type;
  *(Type*)to = bits_as<Type>(value);
}`,
  bf16_to_float: "INLINE float bf16_to_float(bf16 value) { return __uint_as_float((unsigned)value << 16); }",
  f8e4m3_to_float: `// Within an f16 its bits, subnormal or not, stand for 1/256 of its value.
INLINE float f8e4m3_to_float(f8e4m3 value) {
  return 256 * f16_to_float((value & 0x7f) == 0x7f ? 0x7fff : (value & 0x80) << 8 | (value & 0x7f) << 7);
}`,
  f8e5m2_to_float: "INLINE float f8e5m2_to_float(f8e5m2 value) { return f16_to_float(value << 8); }",
  f8_bits: `// To nearest, with ties to even, and never past the code \`Largest\`.
template <int Fraction, unsigned Largest> INLINE unsigned f8_bits(float value) {
  constexpr unsigned dropped = 23 - Fraction, bias = (64 >> Fraction) - 1, least_normal = (128 - bias) << 23;
  // A float this large has no bit below a subnormal's step, so adding it rounds.
  constexpr unsigned coarse = least_normal + (dropped << 23);
  const unsigned bits = bits_as<unsigned>(value), magnitude = bits & 0x7fffffff;
  const unsigned code = magnitude < least_normal
      ? bits_as<unsigned>(bits_as<float>(magnitude) + bits_as<float>(coarse)) - coarse
      : (magnitude - ((127 - bias) << 23) + (1 << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped;
  return value != value ? 0x7f : (bits >> 24 & 0x80) | (code < Largest ? code : Largest);
}`,
  f8_pair: `template <int Fraction, unsigned Largest> INLINE unsigned f8_pair(float low, float high) {
  return f8_bits<Fraction, Largest>(low) | f8_bits<Fraction, Largest>(high) << 8;
}`,
  ...f8Pairs(),
  ...bytePairs(),
  ...packedPrelude,
  f8e5m2_pair: `// An infinity's code follows the largest number's.
INLINE unsigned f8e5m2_pair(float low, float high) {
  return f8e5m2_finite_pair(low, high) + (bits_as<unsigned>(low) << 1 == 0xff000000) + 256 * (bits_as<unsigned>(high) << 1 == 0xff000000);
}`,
  fnuz_bits: `// A code stands for half of what it does in the OCP's kind, and that of -0 is the NaN.
template <int Fraction> INLINE unsigned fnuz_bits(float value) {
  const unsigned code = f8_bits<Fraction, 0x7f>(2 * value);
  return value != value ? 0x80 : code == 0x80 ? 0 : code;
}`,
  fnuz_to_float: `template <int Fraction> INLINE float fnuz_to_float(unsigned code) {
  constexpr unsigned unit = (127 - (64 >> Fraction)) << 23;
  const float normal = bits_as<float>(((code & 0x7f) << (23 - Fraction)) + unit);
  // With an exponent of zero, that has a leading one too many, and half the weight.
  const float magnitude = (code & 0x7f) >> Fraction ? normal : 2 * (normal - bits_as<float>(unit));
  return bits_as<float>(code == 0x80 ? 0x7fffffff : bits_as<unsigned>(magnitude) | (code & 0x80) << 24);
}`,
  ...fnuzHelpers("f8e4m3fnuz", 3),
  ...fnuzHelpers("f8e5m2fnuz", 2),
  dot_bytes: `INLINE int dot_bytes(int a, int b, int addend) {
  FOR_EACH(i, 4) addend = (unsigned)addend + (signed char)(a >> 8 * i) * (signed char)(b >> 8 * i);
  return addend;
}`,
  quick_erf: `// The polynomial is a weighted minimax fit of -log2(erfc(a)). The result is within 1e-6, in a third of erff's instructions.
INLINE float quick_erf(float x) {
  const float a = fabsf(x);
  const float fit = fmaf(fmaf(fmaf(fmaf(0.00298972175f, a, -0.0297741953f), a, 0.148910127f), a, 0.918387935f), a, 1.6279068f);
  return copysignf(1.0f - exp2f(-a * fit), x);
}`,
  Unsigned: `template <int Bytes> struct UnsignedOf { using Type = unsigned; };
template <> struct UnsignedOf<8> { using Type = unsigned long long; };
template <typename T> using Unsigned = typename UnsignedOf<sizeof(T)>::Type;`,
  wrapping_add: wrapping("wrapping_add", "+"),
  wrapping_sub: wrapping("wrapping_sub", "-"),
  wrapping_mul: wrapping("wrapping_mul", "*"),
  shift_left: wrapping("shift_left", "<<"),
  is_negative: "template <typename T> INLINE bool is_negative(T a) { return a != 0 && !(a > 0); }",
  absolute: "template <typename T> INLINE T absolute(T a) { return is_negative(a) ? wrapping_sub((T)0, a) : a; }",
  quotient_of: `template <typename T> INLINE T quotient_of(T a, T b) {
  return b == 0 ? 0 : is_negative(b) && b == (T)-1 ? wrapping_sub((T)0, a) : a / b;
}`,
  remainder_of:
    "template <typename T> INLINE T remainder_of(T a, T b) { return wrapping_sub(a, wrapping_mul(quotient_of(a, b), b)); }",
  ceil_div: `template <typename T> INLINE T ceil_div(T a, T b) {
  return quotient_of(a, b) + (b != 0 && remainder_of(a, b) != 0 && is_negative(a) == is_negative(b));
}`,
  saturate_to: `template <typename To, typename From> INLINE To saturate_to(From x, To least, To greatest) {
  return x != x ? 0 : x <= (From)least ? least : x >= (From)greatest ? greatest : (To)x;
}`,
};

export const identifiersIn = (text: string): string[] => text.replace(/\/\/.*/g, "").match(/[A-Za-z_]\w*/g) ?? [];

/** The definitions that `text` needs, each after those that it needs in turn. */
export function definitionsFor(text: string, prelude: Prelude): string[] {
  const seen = new Set<string>();
  const needs = (source: string): string[] =>
    identifiersIn(source).flatMap((name) => {
      if (seen.has(name) || !Object.hasOwn(prelude, name)) return [];
      seen.add(name);
      return [...needs(prelude[name]), prelude[name]];
    });
  return needs(text);
}

const keywords = `alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class
  compl concept const consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default delete do double
  dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace new noexcept not
  not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires return short signed sizeof static
  static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename typeof union unsigned
  using virtual void volatile wchar_t while xor xor_eq restrict assert offsetof linux unix errno i
  threadIdx blockIdx blockDim gridDim warpSize va_arg va_copy va_end va_start`;

export const cppKeywords: readonly string[] = identifiersIn(keywords);
