/** A user's kernel as a node: its checks, its text, and its place among ONNX's operators. */
import { graphText, optimiseGraph, sourceFromText } from "@frontend/graph";
import {
  cpu,
  f16,
  f32,
  type GraphBuilder,
  type GraphValue,
  graphModel,
  i4,
  kernel,
  loadModel,
  T,
  Tensor,
} from "tilewright";
import { expect, test, vi } from "vitest";
import { input, model, node } from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { evaluateModel, graphSource, modelOf } from "../../packages/tilewright/src/models.ts";
import { square, update } from "./own-kernels.ts";

const declared = { x: { dtype: f32, shape: [2, 2] } } as const;
const x = Tensor.from(f32, [2, 2], [1, 2, 3, 4], cpu);
const valuesOf = (tensor: Tensor) => [...tensor.toArray()];
const argsFor = (table: GraphValue, graph: GraphBuilder) => ({
  table,
  row: graph.from(f32, [2], [1, -1]),
  at: 1,
  factor: 2,
});
const updating =
  (changes = (_: GraphValue) => ({})) =>
  (inputs, graph) =>
    graph.call(update, { ...argsFor(inputs.x, graph), ...changes(inputs.x) });

test.each<[RegExp, (table: GraphValue) => object]>([
  [/update takes no argument named facter; did you mean factor/, () => ({ factor: undefined, facter: 1 })],
  [/table must be a tensor of f32\[M, N\], but it is f16/, (table) => ({ table: table.to(f16) })],
  [/row has N = 4, but table has N = 2/, (table) => ({ row: table.reshape([4]) })],
  [/table is a Tensor, and not an array of the graph/, () => ({ table: x })],
  [/count is an output/, (table) => ({ count: table })],
  [/the table has no such row/, () => ({ at: 2 })],
])("a call is refused at its line: %s", async (cause, changes) => {
  const run = graphModel("wrong", declared, updating(changes), { device: cpu }).run({ x });
  await expect(run).rejects.toThrow(cause);
  await expect(run).rejects.toThrow(/--> .*own-kernels/);
});

test("the evaluator runs the kernel, and the graph's text holds it", async () => {
  const source = graphSource("stored", declared, updating());
  expect(valuesOf(evaluateModel(source, { x }).table)).toEqual([1, 2, 5, 2]);
  const text = graphText(optimiseGraph(source.specialise([{ shape: x.shape }])));
  const { table, count } = await modelOf(sourceFromText(text, "stored.tw"), { device: cpu }).run({ x });
  expect([valuesOf(table), valuesOf(count)]).toEqual([[1, 2, 5, 2], [1]]);
});

const negate = kernel("negate", { x: T.input(i4, ["N"]), y: T.output(i4, ["N"]) }, ({ x, y }, { N }) => {
  for (const [n] of T.grid([N.ceilDiv(4)])) y.tile([n], [4]).set(x.tile([n], [4]).neg());
});

test("a kernel of a coded type is a node too", async () => {
  const build = ({ x }, graph) => ({ y: graph.call(negate, { x: x.to(i4) }).y.to(f32) });
  using model = graphModel("coded", { x: { dtype: f32, shape: [6] } }, build, { device: cpu });
  expect(valuesOf((await model.run({ x: [1, -2, 3, -4, 7, 9] })).y)).toEqual([-1, 2, -3, 4, -7, -7]);
});

test("a call whose rows are not whole bytes is refused", () => {
  expect(() => negate({ x: Tensor.zeros(i4, [3], cpu) })).toThrow("a row of x, 3 elements of i4, is not whole bytes");
});

test("an update in place copies nothing", async () => {
  const table = x.to(cpu);
  const inPlace = graphModel("state", declared, (...given) => ({ x: updating()(...given).table }), { device: cpu });
  const queue = await inPlace.prepare({ x: table }, { outputs: { x: table } });
  const copy = vi.spyOn(cpu, "copy");
  queue();
  expect([copy.mock.calls, valuesOf(table)]).toEqual([[], [1, 2, 5, 2]]);
  copy.mockRestore();
});

const file = model({
  inputs: [input("x", f32, [2, 2]), input("row", f32, [2])],
  nodes: [
    node("squares = acme.Square row"),
    node("sums count = acme.Update x squares", { at: 0n, factor: 10 }),
    node("y = Relu sums"),
  ],
});
const row = Tensor.from(f32, [2], [2, -3], cpu);
const registered = { "acme.Square": square, "acme.Update": update };
const resultWith = async (operators) =>
  valuesOf((await (await loadModel(file, { device: cpu, operators })).run({ x, row })).y);

test("a kernel serves an operator, with the node's attributes as its scalars", async () => {
  await expect(resultWith({})).rejects.toThrow("unsupported operators: acme.Square, acme.Update");
  expect(await resultWith(registered)).toEqual([41, 92, 3, 4]);
});

test("a function serves one too, and may replace one of ONNX's", async () => {
  const Relu = ([sums], _, graph) => [graph.call(square, { x: sums.reshape([4]) }).y];
  expect(await resultWith({ ...registered, Relu })).toEqual([41 ** 2, 92 ** 2, 9, 16]);
});

test.each<[RegExp, unknown]>([
  [/"the squares".*it has 1 inputs, and update takes 2/s, update],
  [/"the squares".*must return a list of arrays/s, ([first]) => first],
  [/it is a kernel or a function/, "square"],
])("a wrong registration is refused: %s", (cause, given) =>
  expect(resultWith({ ...registered, "acme.Square": given })).rejects.toThrow(cause),
);
