/** Graphs at the sizes of real batches, which are only compiled. */
import { cudaTarget, generateCuda } from "@backend/cuda";
import { buildGraph, memoryOf, optimiseGraph, planGraph } from "@frontend/graph";
import { graphKernels } from "@library/kernels";
import { f16, f32, i4, kernel, T } from "tilewright";
import { describe, expect, test } from "vitest";

const target = cudaTarget("sm_90a");

/** The names of the kernels that a run launches, their source, and the bytes of the arrays between them. */
function compiled(shapes, body, options = {}) {
  const arrays = Object.fromEntries(Object.entries(shapes).map(([name, shape]) => [name, { dtype: f16, shape }]));
  const graph = buildGraph("large", arrays, (inputs, builder) => ({ y: body(inputs, builder) }));
  const plan = planGraph(optimiseGraph(graph, options), graphKernels, target, options);
  const [{ steps }, { scratchBytes }] = [plan, memoryOf(plan)];
  const source = steps.map(({ lower }) => generateCuda(lower().program, lower().variant, target).source).join();
  return { launches: source.match(/(?<=__global__[^{]*\b)\w+(?=_kernel)/g), source, scratchBytes };
}

test.each([
  ["matmul", { x: [12288, 768], w: [768, 2304], bias: [2304] }, ({ x, w, bias }) => x.matmul(w).add(bias).tanh()],
  [
    "convolution",
    { x: [64, 56, 56, 64], w: [64, 3, 3, 64] },
    ({ x, w }) => x.moveAxis(3, 1).convolve(w.moveAxis(3, 1), { before: 1, after: 1 }).tanh().moveAxis(1, 3),
  ],
  [
    "attention",
    { q: [8, 12, 2048, 64], mask: [8, 12, 2048, 2048] },
    ({ q, mask }) => q.matmul(q.transposed).add(mask).softmax(-1).matmul(q).tanh(),
  ],
  ["gemv", { x: [1, 4096], w: [128256, 4096] }, ({ x, w }) => x.matmul(w.transposed).tanh()],
])("a %s fuses its arithmetic on an array far larger than any tile", (name, shapes, body) => {
  expect(compiled(shapes, body)).toEqual({
    launches: [name],
    source: expect.stringContaining("tanh"),
    scratchBytes: 0,
  });
});

test("a mask of two values that differs from query to query is stored as bits, for all layers", () => {
  const { launches, scratchBytes } = compiled({ q: [1, 1, 2048, 16], ids: [2048] }, ({ q, ids }, graph) => {
    const mask = ids.eq(ids.expand(1)).select(graph.full(f16, [], 0), -Infinity);
    const attend = (x) => x.matmul(x.transposed).add(mask).softmax(-1).matmul(x);
    return attend(attend(q.broadcast([1, 4, 2048, 16])));
  });
  expect(launches).toEqual(["rows", "rows", "rows", "attention", "attention"]);
  // The bits take 512 KiB, and a layer's result 256.
  expect(scratchBytes).toBeLessThan(2 ** 20);
});

test("a mask that heads share takes two small launches, which find the keys that it hides", () => {
  const shapes = { q: [8, 12, 2048, 64], mask: [2048, 2048] };
  const { launches, scratchBytes } = compiled(shapes, ({ q, mask }) =>
    q.matmul(q.transposed).add(mask).softmax(-1).matmul(q),
  );
  expect([launches, scratchBytes]).toEqual([["rows", "rows", "attention"], 4 * 2 * (2048 + 32)]);
});

const linear = (M, N, K) =>
  compiled({ x: [M, K], w: [N, K], bias: [N] }, ({ x, w, bias }) => x.matmul(w.transposed).add(bias));

test("a product gets split-K, with its partial sums in the arena, only where its tiles are few and K is long", () => {
  const split = linear(64, 64, 16384);
  expect([split.launches.length, split.scratchBytes]).toEqual([2, 16 * 64 * 64 * 4]);
  for (const sizes of [
    [128, 768, 3072],
    [4096, 4096, 16384],
  ])
    expect(linear(...sizes)).toMatchObject({ launches: ["matmul"], scratchBytes: 0 });
});

test("a product gets clusters only where they promise a clear gain", () => {
  const multicasts = (K) => linear(4096, 4096, K).source.includes("multicast");
  expect([multicasts(4096), multicasts(4104)]).toEqual([false, true]);
});

test("a GEMV multiplies 4-bit codes as bytes only in half precision", () => {
  const codes = Array.from({ length: 16 * 256 }, (_, at) => at % 7);
  const byCodes = ({ x }, graph) => x.to(f32).matmul(graph.from(i4, [16, 256], codes).to(f32).mul(0.3).transposed);
  const takesBytes = (options) => compiled({ x: [1, 256] }, byCodes, options).source.includes("dot_bytes");
  expect([{}, { fp16: true }, { bf16: true }].map(takesBytes)).toEqual([false, true, true]);
});

test("a kernel is not passed the strides that never change", () => {
  const { launches, source } = compiled({ x: [8, 28, 28, 64], w: [64, 3, 3, 1] }, ({ x, w }) =>
    x.moveAxis(3, 1).convolve(w.moveAxis(3, 1), { groups: 64, before: 1, after: 1 }).moveAxis(1, 3),
  );
  expect([launches, source.match(/__global__[^{]*/)[0].match(/const (int|long long) /g)]).toEqual([
    ["depthwise"],
    null,
  ]);
});

describe("a launch loads ahead, and lets the next start before its own wait,", () => {
  const signalsOf = (shapes, body) => compiled(shapes, body).source.match(/(?<= {2}grid_dependency_)\w+/g);
  const project = (x, graph) =>
    x.matmul(
      graph
        .arange(256 ** 2)
        .to(f16)
        .reshape([256, 256]).transposed,
    );

  test("if it has weights, and is not the first", () => {
    const body = ({ x }, graph) => project(project(x, graph), graph).softmax(-1);
    expect(compiled({ x: [1, 256] }, body).launches).toEqual(["gemv", "gemv", "rows"]);
    expect(signalsOf({ x: [1, 256] }, body)).toEqual(["sync", "relay", "sync"]);
  });

  const row = [1, 256];
  const parameters = { x: T.input(f16, row), state: T.inout(f16, row) };
  const add = ({ x, state }) => state.set(x.add(state));
  const grid = (work) => {
    for (const _ of T.grid([1])) work();
  };
  const updating =
    (body, isShared = false) =>
    (inputs, graph) => {
      const { state } = graph.call(kernel("update", parameters, body), { x: inputs.x.neg(), state: inputs.state });
      return isShared ? state.add(inputs.state) : state;
    };
  const shapes = { x: row, state: row };

  test("if it updates an input of the model where that lies", () => {
    expect(
      signalsOf(
        shapes,
        updating((views) => grid(() => add(views))),
      ),
    ).toEqual(["sync", "relay"]);
  });

  test("but not if it updates a copy, which is made just before", () => {
    expect(
      signalsOf(
        shapes,
        updating((views) => grid(() => add(views)), true),
      )[1],
    ).toBe("sync");
  });

  test("nor what the same kernel has written, in this launch or the one before", () => {
    const [together, apart] = [
      (views) => grid(() => [views.state.set(views.x), views.state.set(views.state.sum(1))]),
      (views) => [0, 1].map(() => grid(() => add(views))),
    ].map((body) => signalsOf(shapes, updating(body)));
    expect([together, apart]).toEqual([
      ["sync", "sync"],
      ["sync", "sync", "sync"],
    ]);
  });
});
