/** What a launcher calls: a vendor's runtime API, and host versions of the helpers that arithmetic is spelt with. */
import { commonPrelude, type Prelude } from "../codegen/prelude.ts";

export interface HostApi {
  /** Of the API's names, as in `cudaStream_t`. */
  readonly prefix: string;
  readonly headers: readonly string[];
  /** The compiler, and the options that keep the kernel's arithmetic as it is on every other device. */
  command(target: string, fastMath: boolean): string;
  /**
   * Defines `launch<kernel>(Shape, blocks, stream, parameters)`, and where the target has descriptors, `Descriptor` and
   * `describe`. A function that can fail gives null, or the reason.
   */
  readonly prelude: Prelude;
}

const extreme = (name: string, order: string): string =>
  `template <typename T> INLINE T ${name}(T a, T b) {
  return a != a || b != b ? a + b : a ${order} b || (a == b && std::signbit((double)b) ${order} std::signbit((double)a)) ? a : b;
}`;

export const hostPrelude = ({ prefix, prelude }: HostApi): Prelude => ({
  ...commonPrelude,
  INLINE: "#undef INLINE\n#define INLINE inline",
  minimum: extreme("minimum", "<"),
  maximum: extreme("maximum", ">"),
  __uint_as_float: "INLINE float __uint_as_float(unsigned bits) { return bits_as<float>(bits); }",
  __longlong_as_double: "INLINE double __longlong_as_double(long long bits) { return bits_as<double>(bits); }",
  rsqrt: "INLINE double rsqrt(double x) { return 1 / std::sqrt(x); }",
  rsqrtf: "INLINE float rsqrtf(float x) { return rsqrt(x); }",

  Stream: `using Stream = ${prefix}Stream_t;`,
  TRY: "#define TRY(call) if (const char* failure = call) return failure",
  reason_for: `INLINE const char* reason_for(${prefix}Error_t error) { return error == ${prefix}Success ? nullptr : ${prefix}GetErrorString(error); }`,
  Shape: "struct Shape { unsigned threads, shared_bytes, cluster; bool persistent, early; };",
  start: `template <auto kernel, typename... Values>
const char* start(Shape shape, long long blocks, Stream stream, const Values&... values) {
  void* parameters[] = {(void*)&values..., nullptr};
  return blocks > 0 ? launch<kernel>(shape, blocks, stream, parameters) : nullptr;
}`,
  is_aligned: "INLINE bool is_aligned(const void* tensor, int bytes) { return (std::uintptr_t)tensor % bytes == 0; }",
  overlap: `INLINE bool overlap(const void* a, double a_bytes, const void* b, double b_bytes) {
  const double ahead = (std::intptr_t)((std::uintptr_t)b - (std::uintptr_t)a);
  return a_bytes > 0 && b_bytes > 0 && ahead < a_bytes && -ahead < b_bytes;
}`,
  clear: `INLINE const char* clear(void* tensor, double bytes, Stream stream) {
  return bytes > 0 ? reason_for(${prefix}MemsetAsync(tensor, 0, bytes, stream)) : nullptr;
}`,
  Scratch: `// It is freed in the stream's order, after the launches that use it.
struct Scratch {
  Stream stream;
  void* address = nullptr;
  const char* allocate(double bytes) {
    if (bytes > 0x1p53) return "the scratch memory is too large";
    return bytes > 0 ? reason_for(${prefix}MallocAsync(&address, (std::size_t)bytes, stream)) : nullptr;
  }
  ~Scratch() { if (address) (void)${prefix}FreeAsync(address, stream); }
};`,
  ...prelude,
});
