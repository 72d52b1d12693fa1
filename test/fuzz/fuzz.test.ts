/** A short run of each fuzzer, and proof that they can fail. `pnpm fuzz` runs them for long. */
import { readFileSync } from "node:fs";
import { arith } from "@core/ir";
import { block, blockPasses, schedule } from "@dialect/gpu-layout";
import { graph, graphPasses } from "@frontend/graph";
import { cpu, device } from "tilewright";
import { afterEach, expect, test, vi } from "vitest";
import { assertRandomGraph } from "../graphs/agreement.ts";
import { formats, mutated } from "./mutations.ts";
import { assertRandomCall } from "./random-call.ts";
import { randomKernel } from "./random-kernel.ts";
import { assertRandomNetwork } from "./random-network.ts";
import { assertRandomOnnx } from "./random-onnx.ts";
import { assertRandomOperator, nodeMakers } from "./random-operator.ts";
import { trial } from "./trial.ts";

afterEach(() => void vi.restoreAllMocks());

const kernels = (seed) => randomKernel(seed).check;
const graphs = (seed) => (device) => assertRandomGraph(seed, { device });
const calls = (seed) => (device) => assertRandomCall(seed, 2 ** 17, device);
const networks = (seed) => (device) => assertRandomNetwork(seed, 2 ** 17, device);
const seeds = (first, count) => Array.from({ length: count }, (_, at) => first + at);

test.each([
  ["cpu", 100],
  ["sim:sm_90a", 200],
  ["sim:sm_80", 300],
  ["sim:gfx942", 400],
])("random kernels are right on %s", async (name, first) => {
  const outcomes = [];
  for (const seed of seeds(first, name === "cpu" ? 30 : 5))
    outcomes.push({ seed, ...(await trial(name, kernels(seed))) });
  expect(outcomes.filter(({ kind }) => kind === "failed")).toEqual([]);
  expect(outcomes.filter(({ kind }) => kind === "refused").length).toBeLessThan(2);
});

test.each([
  ["calls of the library", calls],
  ["networks", networks],
])("random %s are right", async (_, fuzzer) => {
  for (const seed of seeds(0, 10)) await fuzzer(seed)(cpu);
});

test("random ONNX models give what ONNX Runtime does", async () => {
  for (const seed of seeds(0, 40)) await assertRandomOnnx(seed, cpu);
});

test.each([
  ["cpu", 0],
  ["reference", 1],
])("a random node of each operator with many modes gives on %s what ONNX Runtime does", async (name, round) => {
  const count = Object.keys(nodeMakers).length;
  for (const seed of seeds(round * count, count)) await assertRandomOperator(seed, device(name));
});

test.each(formats(readFileSync(new URL("../../examples/classifier.onnx", import.meta.url))))(
  "damage to $name is read or refused",
  async (format) => {
    const outcomes = [await trial("cpu", () => format.read(format.sample))];
    for (const seed of seeds(0, 100))
      outcomes.push({ seed, ...(await trial("cpu", () => format.read(mutated(format, seed)))) });
    expect(outcomes.filter(({ kind }) => kind === "failed")).toEqual([]);
    expect([outcomes[0].kind, outcomes.some(({ kind }) => kind === "refused")]).toEqual(["passed", true]);
  },
);

const swapTiles = (op) => block.isTile(op.result) && op.setOperands(op.operands.toReversed());
const change = (op, attributes) => Object.assign(op, { attributes: { ...op.attributes, ...attributes } });

test.each([
  [
    "a forgotten edge",
    kernels,
    "lay-out-shared",
    block.Window,
    (op) => change(op, { access: { ...op.access, checkEnd: op.access.checkEnd.slice(1) } }),
  ],
  ["a missing barrier", kernels, "insert-barriers", schedule.Barrier, (op) => op.erase()],
  [
    "a wait for too few products",
    kernels,
    "count-waits",
    schedule.Await,
    (op) => op.pending === 0 && change(op, { pending: 1 }),
  ],
  ["a lost fill", kernels, "specialise", block.Load, (op) => change(op, { fill: undefined })],
  ["a difference the wrong way round", kernels, "widen-arithmetic", arith.Sub, swapTiles],
  [
    "a concat in the wrong order",
    graphs,
    "fuse-concats",
    graph.Concat,
    (op) => op.setOperands(op.operands.toReversed()),
  ],
  ["a call that divides the wrong way round", calls, "widen-arithmetic", arith.Div, swapTiles],
  ["a network that subtracts the wrong way round", networks, "widen-arithmetic", arith.Sub, swapTiles],
])("%s is found", async (_, fuzzer, name, kind, damage) => {
  const pass = [...blockPasses, ...graphPasses].find((each) => each.name === name);
  const run = pass.run;
  let [isDamaged, isFound] = [false, false];
  vi.spyOn(pass, "run").mockImplementation((root, context) => {
    run(root, context);
    if (isDamaged && fuzzer === kernels) return;
    for (const op of root.findAll(kind)) isDamaged = damage(op) !== false || isDamaged;
  });
  for (let seed = 0; seed < 200 && !isFound; seed++) {
    isDamaged = false;
    const { kind: outcome, error } = await trial(fuzzer === graphs ? "cpu" : "sim:sm_90a", fuzzer(seed));
    isFound = outcome === "failed" && isDamaged && !error.message.includes("internal error");
  }
  expect(isFound).toBe(true);
});
