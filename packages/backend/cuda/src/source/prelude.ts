/** The helpers of emitted CUDA that have one form. Every one is forced inline: a call would serialise wgmma. */
import { bytePairs, f8Pairs, type Prelude, pairedArithmetic } from "@dialect/gpu-layout";

/** A helper that is one instruction, which also orders the memory accesses around it. */
export const instruction = (signature: string, ptx: string, inputs = ""): string =>
  `INLINE void ${signature} {\n  asm volatile("${ptx}"\n               :: ${inputs} : "memory");\n}`;

const extreme = (name: string, ptx: string, order: string): string =>
  `template <typename T> INLINE T ${name}(T a, T b) { return a ${order} b ? a : b; }
INLINE float ${name}(float a, float b) {
#if __CUDA_ARCH__ >= 800
  float result;
  asm("${ptx}.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
#else
  return a != a || b != b ? a + b : f${ptx}f(a, b);
#endif
}
INLINE double ${name}(double a, double b) { return a != a || b != b ? a + b : f${ptx}(a, b); }`;

const pair = (type: string, onTuring: string): string => `INLINE unsigned ${type}_pair(float low, float high) {
  unsigned word;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.${type}x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
#else
${onTuring}
#endif
  return word;
}`;

const policy = (name: string): string => `INLINE unsigned long long ${name}() {
  unsigned long long policy;
  asm("createpolicy.fractional.L2::${name}.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}`;

const at = (offset: string): string => `"r"(shared_address(${offset}))`;

const arrivalAt = (order: string): string =>
  `{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1; mbarrier.arrive${order}.shared::cluster.b64 _, [remote]; }`;

const waiting = (order: string): string =>
  `{ .reg .pred done; AGAIN: mbarrier.try_wait.parity${order}.shared::cta.b64 done, [%0], %1; @!done bra AGAIN; }`;

/**
 * From CUDA 12.8 on, an order across a cluster can cover shared memory alone. One that covers all memory takes a product to 0.6 of its
 * speed, so earlier compilers get the scope of one block. That is less than PTX asks for, but the same instruction on an H100.
 */
const acrossCluster = (signature: string, ptx: string, older: string, inputs: string): string =>
  `#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
${instruction(signature, ptx, inputs)}
#else
${instruction(signature, older, inputs)}
#endif`;

/** The overloads of an atomic sum of neighbours, by how many registers those fill. */
function atomicSums(type: "f32" | "f16" | "bf16"): string {
  const overload = (words: number): string => {
    const places = Array.from({ length: words }, (_, word) => word);
    const [signature, format, operand] =
      type === "f32"
        ? [`float* at, Vector<float, ${words}> terms`, "f32", (word: number) => `"f"(terms[${word}])`]
        : [
            `${type}* at, Packed<${type}, ${2 * words}> terms`,
            `${type}x2`,
            (word: number) => `"r"(terms.word[${word}])`,
          ];
    const registers = places.map((word) => `%${word + 2}`).join(", ");
    const ptx = `red.global.add${type === "f32" ? "" : ".noftz"}${words > 1 ? `.v${words}` : ""}.${format} [%0], ${words > 1 ? `{${registers}}` : registers};`;
    return instruction(
      `atomic_sum_${type}(${signature}, bool inside)`,
      `{ .reg .pred p; setp.ne.b32 p, %1, 0; @p ${ptx} }`,
      ['"l"(__cvta_generic_to_global(at))', '"r"((int)inside)', ...places.map(operand)].join(", "),
    );
  };
  return (type === "f32" ? [2, 4] : [1, 2, 4]).map(overload).join("\n");
}

export const cudaPrelude: Prelude = {
  ...Object.fromEntries((["f32", "f16", "bf16"] as const).map((type) => [`atomic_sum_${type}`, atomicSums(type)])),
  minimum: extreme("minimum", "min", "<"),
  maximum: extreme("maximum", "max", ">"),
  dot_bytes: "INLINE int dot_bytes(int a, int b, int addend) { return __dp4a(a, b, addend); }",
  compare_and_swap:
    "template <typename T> INLINE T compare_and_swap(T* at, T expected, T value) { return atomicCAS(at, expected, value); }",
  evict_first: policy("evict_first"),
  evict_last: policy("evict_last"),
  f16_pair: pair(
    "f16",
    `  asm("{ .reg .f16 x, y; cvt.rn.f16.f32 x, %1; cvt.rn.f16.f32 y, %2; mov.b32 %0, {x, y}; }" : "=r"(word) : "f"(low), "f"(high));`,
  ),
  bf16_pair: pair(
    "bf16",
    `  // To the nearest, and from a tie to the even one.
  const auto rounded = [](float value) {
    const unsigned bits = __float_as_uint(value);
    return value != value ? 0x7fffu : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  word = rounded(low) | rounded(high) << 16;`,
  ),
  ...f8Pairs(
    (format, portable) => `#if __CUDA_ARCH__ >= 890
  unsigned short bits;
  asm("cvt.rn.satfinite.${format}x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(high), "f"(low));
  return bits;
#else
${portable}
#endif`,
  ),
  // These three become one instruction, which also takes in any rounding before them.
  ...bytePairs(
    (type) => `  unsigned word;
  asm("cvt.pack.sat.${type === "i8" ? "s8" : "u8"}.s32.b32 %0, %1, %2, 0;" : "=r"(word) : "r"(__float2int_rz(high)), "r"(__float2int_rz(low)));
  return word;`,
  ),
  // The rounding is stated so that nothing is fused. Before sm_90 bf16 has only its fused form.
  ...pairedArithmetic(
    (type, operation, portable) => `#if __CUDA_ARCH__ >= ${type === "f16" ? 750 : 900}
  asm("${operation}.rn.${type}x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
${portable}
#endif`,
  ),
  f16_peak: `// The greater magnitude in each half. NaN loses to any number.
INLINE unsigned f16_peak(unsigned a, unsigned b) {
#if __CUDA_ARCH__ >= 800
  asm("{ .reg .b32 x, y; abs.f16x2 x, %0; abs.f16x2 y, %1; max.f16x2 %0, x, y; }" : "+r"(a) : "r"(b));
  return a;
#else
  const auto magnitude = [](unsigned half) { return (half & 0x7fff) > 0x7c00 ? 0 : half & 0x7fff; };
  return max(magnitude(a), magnitude(b)) | max(magnitude(a >> 16), magnitude(b >> 16)) << 16;
#endif
}`,
  holds_infinity: `template <int N> INLINE bool holds_infinity(Packed<f16, N> halves) {
  // Otherwise ptxas puts the test ahead of the stores of these values, which it should run beside.
  keep_order();
  // A tree, so that few steps wait for each other.
  unsigned peaks[N - 1], found;
  FOR_EACH(i, N / 2) peaks[i] = halves.word[i];
  FOR_EACH(i, N / 2 - 1) peaks[N / 2 + i] = f16_peak(peaks[2 * i], peaks[2 * i + 1]);
  asm("{ .reg .b32 x; .reg .pred p, q; abs.f16x2 x, %1; setp.eq.f16x2 p|q, x, %2; or.pred p, p, q; selp.u32 %0, 1, 0, p; }"
      : "=r"(found) : "r"(peaks[N - 2]), "r"(0x7c007c00));
  return found;
}`,
  f8e4m3_to_f16_pair: `INLINE unsigned f8e4m3_to_f16_pair(unsigned bytes) {
#if __CUDA_ARCH__ >= 890
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(bytes) : "h"((unsigned short)bytes));
  return bytes;
#else
  return f16_pair(f8e4m3_to_float(bytes), f8e4m3_to_float(bytes >> 8));
#endif
}`,
  mask_or: `INLINE unsigned mask_or(unsigned word, unsigned mask, unsigned bits) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(word) : "r"(mask), "r"(bits));
  return word;
}`,
  f16_to_float: `INLINE float f16_to_float(f16 value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value));
  return result;
}`,
  shared_address:
    "INLINE unsigned shared_address(int offset) { return (unsigned)__cvta_generic_to_shared(shared_memory) + offset; }",
  warp_id: `// The shuffle tells ptxas that the number is the same in every lane.
INLINE int warp_id() { return __shfl_sync(0xffffffffu, threadIdx.x / 32, 0); }`,
  barrier_sync: `template <int Id, int Threads> ${instruction("barrier_sync()", "bar.sync %0, %1;", `"n"(Id), "n"(Threads)`)}`,
  meet_at: `template <int Threads> ${instruction("meet_at(int id)", "bar.sync %0, %1;", `"r"(id), "n"(Threads)`)}`,
  arrive_at: `template <int Threads> ${instruction("arrive_at(int id)", "bar.arrive %0, %1;", `"r"(id), "n"(Threads)`)}`,
  pin: `// Keeps the compiler from moving a read or a write of these registers past this point.
template <int N> INLINE void pin(Vector<float, N>& registers) { FOR_EACH(i, N) asm volatile("" : "+f"(registers.item[i]) :: "memory"); }
template <int N> INLINE void pin(Vector<int, N>& registers) { FOR_EACH(i, N) asm volatile("" : "+r"(registers.item[i]) :: "memory"); }
template <typename T, int N> INLINE void pin(Packed<T, N>& registers) { FOR_EACH(i, N * (int)sizeof(T) / 4) asm volatile("" : "+r"(registers.word[i]) :: "memory"); }`,

  prefetch_l2: instruction(
    "prefetch_l2(const void* at)",
    "prefetch.global.L2 [%0];",
    '"l"(__cvta_generic_to_global(at))',
  ),
  cp_async_commit: instruction("cp_async_commit()", "cp.async.commit_group;"),
  cp_async_arrive: instruction(
    "cp_async_arrive(int barrier)",
    "cp.async.mbarrier.arrive.shared::cta.b64 [%0];",
    at("barrier"),
  ),
  cp_async_wait: `template <int Pending> ${instruction("cp_async_wait()", "cp.async.wait_group %0;", `"n"(Pending)`)}`,

  matrix_descriptor: `INLINE unsigned long long matrix_descriptor(int offset, unsigned long long bits) {
  return bits | (shared_address(offset) & 0x3ffff) >> 4;
}`,
  wgmma_fence: instruction("wgmma_fence()", "wgmma.fence.sync.aligned;"),
  compute_now: `INLINE void compute_now(unsigned long long value) { asm volatile("" :: "l"(value)); }`,
  keep_order: `// Without this, ptxas waits for a product before the arithmetic that should run beside it.
${instruction("keep_order()", "pmevent 0;")}`,
  renew: `template <typename Registers> INLINE Registers renew(Registers registers) {
  unsigned time;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(time));
  // Of two neighbours one is even, which no compiler sees.
  const unsigned zero = time * (time + 1) & 1;
  struct Words { unsigned word[sizeof(Registers) / 4]; } words = bits_as<Words>(registers);
  FOR_EACH(i, (int)sizeof(Registers) / 4) words.word[i] ^= zero;
  return bits_as<Registers>(words);
}`,
  wgmma_commit: instruction("wgmma_commit()", "wgmma.commit_group.sync.aligned;"),
  wgmma_wait: `template <int Pending> ${instruction("wgmma_wait()", "wgmma.wait_group.sync.aligned %0;", `"n"(Pending)`)}`,

  elect_one: `INLINE bool elect_one() {
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}`,
  TensorMap: "struct __attribute__((aligned(64))) TensorMap { unsigned long long opaque[16]; };",
  tma_prefetch: instruction("tma_prefetch(const TensorMap& map)", "prefetch.tensormap [%0];", `"l"(&map)`),
  bulk_commit: instruction("bulk_commit()", "cp.async.bulk.commit_group;"),
  bulk_wait_read: `template <int Pending> ${instruction("bulk_wait_read()", "cp.async.bulk.wait_group.read %0;", `"n"(Pending)`)}`,
  proxy_fence: instruction("proxy_fence()", "fence.proxy.async.shared::cta;"),

  mbarrier_init: instruction(
    "mbarrier_init(int barrier, int arrivals)",
    "mbarrier.init.shared::cta.b64 [%0], %1;",
    `${at("barrier")}, "r"(arrivals)`,
  ),
  mbarrier_init_fence: instruction("mbarrier_init_fence()", "fence.mbarrier_init.release.cluster;"),
  mbarrier_arrive: instruction(
    "mbarrier_arrive(int barrier)",
    "mbarrier.arrive.shared::cta.b64 _, [%0];",
    at("barrier"),
  ),
  mbarrier_arrive_expecting: instruction(
    "mbarrier_arrive_expecting(int barrier, int bytes)",
    "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;",
    `${at("barrier")}, "r"(bytes)`,
  ),
  mbarrier_expect: `template <int Bytes> ${instruction("mbarrier_expect(int barrier)", "mbarrier.expect_tx.shared::cta.b64 [%0], %1;", `${at("barrier")}, "n"(Bytes)`)}`,
  mbarrier_arrive_at: acrossCluster(
    "mbarrier_arrive_at(int barrier, int rank)",
    `fence.release.sync_restrict::shared::cta.cluster; ${arrivalAt(".relaxed.cluster")}`,
    arrivalAt(""),
    `${at("barrier")}, "r"(rank)`,
  ),
  mbarrier_signal_at: instruction(
    "mbarrier_signal_at(int barrier, int rank)",
    arrivalAt(""),
    `${at("barrier")}, "r"(rank)`,
  ),
  mbarrier_wait: instruction("mbarrier_wait(int barrier, int parity)", waiting(""), `${at("barrier")}, "r"(parity)`),
  mbarrier_wait_for_cluster: acrossCluster(
    "mbarrier_wait_for_cluster(int barrier, int parity)",
    `${waiting(".relaxed.cluster")} fence.acquire.sync_restrict::shared::cluster.cluster;`,
    waiting(""),
    `${at("barrier")}, "r"(parity)`,
  ),
  grid_dependency_sync: instruction("grid_dependency_sync()", "griddepcontrol.wait; griddepcontrol.launch_dependents;"),
  grid_dependency_relay: instruction(
    "grid_dependency_relay()",
    "griddepcontrol.launch_dependents; griddepcontrol.wait;",
  ),
  cluster_sync: instruction("cluster_sync()", "barrier.cluster.arrive; barrier.cluster.wait;"),
  cluster_sync_relaxed: instruction("cluster_sync_relaxed()", "barrier.cluster.arrive.relaxed; barrier.cluster.wait;"),
  cluster_fence: instruction("cluster_fence()", "fence.acq_rel.cluster;"),
  store_at: `template <int Bytes, typename T> INLINE void store_at(int rank, int offset, const T& value, bool inside = true) {
  void* to;
  asm("mapa.u64 %0, %1, %2;" : "=l"(to) : "l"(shared_memory + offset), "r"(rank));
  if (!inside) return;
  if constexpr (Bytes == 1) *(unsigned char*)to = value.word[0];
  else if constexpr (Bytes == 2) *(unsigned short*)to = value.word[0];
  else store_words(to, value);
}`,
  grow_registers: `template <int Count> ${instruction("grow_registers()", "setmaxnreg.inc.sync.aligned.u32 %0;", `"n"(Count)`)}`,
  shrink_registers: `template <int Count> ${instruction("shrink_registers()", "setmaxnreg.dec.sync.aligned.u32 %0;", `"n"(Count)`)}`,
};
