import { readFileSync } from "node:fs";
import { cudaTarget, generateCuda, whyNoCuda } from "@backend/cuda";
import { alignedVariant } from "@core/runtime";
import { cpu, device, f16, Tensor } from "tilewright";
import * as kernels from "tilewright/kernels";
import { describe, expect, test } from "vitest";
import { kernelVariationCases } from "./cases/kernel-library.ts";

const hopper = cudaTarget("sm_90a");

describe.each(["sim:sm_90a", "cuda"])("on %s", (name) => {
  test.skipIf(name === "cuda" && whyNoCuda()).each(kernelVariationCases)("$name", ({ run }) => run(device(name)));
});

const sourceOf = (kernel, sizes) =>
  generateCuda(kernel.program(hopper, sizes), alignedVariant(kernel.signature), hopper).source;

test("attention's warp groups ping-pong unless told not to, and its softmax stays beside its product", () => {
  const [usual, without] = [{}, { takeTurns: false }].map((options) =>
    sourceOf(kernels.attention().withOptions(options), { D: 128, E: 128 }),
  );
  expect(usual).toMatch(/meet_at<256>\([\s\S]*arrive_at<256>\([\s\S]*keep_order\(\);\s*wgmma_wait<0>/);
  expect(without).not.toContain("meet_at");
});

test("the queries' gradient is added in vectors from registers, or at an odd size by the copy engine", () => {
  const addsBy = (D) =>
    [/red\S*\.v4\.f32/, /cp\.reduce\.async/].map((way) => way.test(sourceOf(kernels.attentionBackward(), { D })));
  expect(addsBy(128)).toEqual([true, false]);
  expect(addsBy(96)).toEqual([false, true]);
});

test("4-bit weights are unpacked two at a time", () => {
  expect(sourceOf(kernels.fourBitMatmul(), {})).toContain("sub.rn.f16x2");
});

test("a product splits K only where its tiles would leave the card idle", () => {
  const launches = (M, N, K) => sourceOf(kernels.matmul(), { M, N, K }).match(/__global__/g).length;
  expect([launches(64, 64, 65536), launches(4096, 4096, 65536), launches(64, 64, 256)]).toEqual([2, 1, 1]);
});

test("a product is shared by pairs of blocks where its rows start within a sector", () => {
  const multicasts = (K) => sourceOf(kernels.matmul(), { M: 2048, N: 2048, K }).includes("multicast");
  expect([multicasts(2048), multicasts(2056)]).toEqual([false, true]);
});

test("an 8-bit product is shared by pairs of blocks where what they save in fetching outweighs their start", () => {
  const multicasts = (M, N, K) => sourceOf(kernels.scaledMatmul(), { M, N, K }).includes("multicast");
  const [short, manyWaves, long] = [
    multicasts(4096, 4096, 1024),
    multicasts(16384, 16384, 1024),
    multicasts(4096, 4096, 16384),
  ];
  expect({ short, manyWaves, long }).toEqual({ short: false, manyWaves: true, long: true });
});

test("causal attention has a persistent grid unless its last round would leave much of the card idle", () => {
  const isPersistent = (H) => {
    const sizes = { B: 1, H, G: H, L: 4096, S: 4096, D: 128, E: 128 };
    return (
      sourceOf(kernels.attention({ causal: true }), sizes) ===
      sourceOf(kernels.attention({ causal: true, persistent: true }), sizes)
    );
  };
  // A head has 16 pairs of blocks, and the card 132 multiprocessors.
  expect([8, 9, 16].map(isPersistent)).toEqual([true, false, true]);
});

test.each([kernels.matmul, kernels.groupedMatmul, kernels.scaledMatmul])(
  "a lone block takes no pair's tile (%#)",
  (make) => {
    const unpaired = make({ cluster: 1 });
    expect(sourceOf(unpaired, { M: 4096, N: 4096, K: 8192, G: 8 })).toBe(sourceOf(unpaired, {}));
  },
);

test("a hint for the cache reaches the copies of its tensor alone", () => {
  const calls = sourceOf(kernels.matmul().withOptions({ evictFirst: ["b"], evictLast: ["c"] }), {}).match(
    /tma_(load|store)_\w+\(\w+_map/g,
  );
  expect(new Set(calls)).toEqual(
    new Set(["tma_load_2d(a_map", "tma_load_2d_evict_first(b_map", "tma_store_2d_evict_last(c_map"]),
  );
  expect(() => kernels.matmul().withOptions({ evictFirst: ["d"] })).toThrow("evictFirst");
});

test("a kernel that chooses by its sizes refuses wrong arguments as any other does", () => {
  const a = Tensor.zeros(f16, [4, 8], cpu);
  expect(() => kernels.matmul()({ a, b: a.transposed })).toThrow(/K/);
  expect(() => kernels.matmul()({ a })).toThrow(/\bb\b/);
  expect(kernels.matmul()({ a: a.slice(0, 0, 0), b: a }).c.shape).toEqual([0, 4]);
});

test("attention's forward pass is at most 100 lines", () => {
  const text = readFileSync(new URL("../packages/library/kernels/src/attention/forward.ts", import.meta.url), "utf8");
  expect(text.trimEnd().split("\n").length).toBeLessThanOrEqual(100);
});

test.each([
  ["attention has no option casual", () => kernels.attention({ casual: true })],
  ["pagedAttention has no option window", () => kernels.pagedAttention({ window: 8 })],
  ["rmsNorm has no option eps", () => kernels.rmsNorm({ eps: 1e-6 })],
  ["value for scale", () => kernels.latentAttention({ scale: 0 })],
  ["value for window", () => kernels.raggedAttention({ window: 0 })],
  ["value for splits", () => kernels.matmul({ splits: 0 })],
  ["value for scales", () => kernels.scaledMatmul({ scales: "row" })],
  ["value for dtype", () => kernels.mamba2({ dtype: "f16" })],
  ["always causal", () => kernels.attention({ window: 8, causal: false })],
  ["always causal", () => kernels.attentionBackward({ window: 8, causal: false })],
])("a factory refuses at its caller's line: %s", (reason, make) => {
  const location = expect.objectContaining({ file: expect.stringMatching(/kernel-library\.test/) });
  expect(make).toThrow(expect.objectContaining({ reason: expect.stringContaining(reason), location }));
});

test("an option that is undefined is left out", () => {
  const sizes = { M: 512, N: 512, K: 512 };
  expect(sourceOf(kernels.matmul({ bm: undefined, warps: undefined }), sizes)).toBe(sourceOf(kernels.matmul(), sizes));
});

test("a norm takes rows of no elements", () => {
  const [x, weight] = [[4, 0], [0]].map((shape) => Tensor.zeros(f16, shape, cpu));
  expect(kernels.rmsNorm()({ x, weight }).y.shape).toEqual([4, 0]);
});
