/** A model's life: its arguments, its failures and its memory. */
import type { Storage } from "@core/runtime";
import {
  cpu,
  f32,
  type GraphBuilder,
  type GraphValue,
  graphModel,
  i32,
  type LoadOptions,
  loadModel,
  Refusal,
  Tensor,
} from "tilewright";
import { afterEach, expect, test, vi } from "vitest";

afterEach(() => void vi.restoreAllMocks());

const counting = (length: number) => Tensor.from(f32, [length], (at) => at, cpu);
const valuesOf = (tensor: Tensor) => [...tensor.toArray()];

const signs = (options?: LoadOptions) =>
  graphModel("signs", { x: { dtype: f32, shape: ["N"] } }, ({ x }) => ({ up: x.add(1), down: x.sub(1) }), {
    device: cpu,
    ...options,
  });

function disposed(): Tensor {
  using tensor = counting(4);
  return tensor;
}

const x = counting(4);

test.each<[string, () => unknown]>([
  ["the tensor given for it has been disposed", () => signs().run({ x }, { outputs: { up: disposed() } })],
  ['outputs "up", "down" of signs overlap', () => signs().run({ x }, { outputs: { up: x, down: x } })],
  ["takes a contiguous f32[4]", () => signs().run({ x }, { outputs: { up: counting(8).slice(0, 0, 8, 2) } })],
  ["the outputs of signs are an object of tensors", () => signs().run({ x }, { outputs: x as never })],
  ["fp16 or bf16, and not both", () => signs({ fp16: true, bf16: true })],
  ["a model has no option half", () => signs({ half: true } as LoadOptions)],
  ["write graphModel(name, { x: { dtype, shape } }", () => graphModel("m", { x: [f32, [4]] } as never, (all) => all)],
  ["write graphModel(name, { x: { dtype, shape } }", () => (graphModel as CallableFunction)({}, () => ({}), {})],
  ["a path, a file: URL, a Uint8Array or an ArrayBuffer", () => loadModel(4 as never)],
  [
    "was disposed before signs could run on it",
    async () => {
      using early = counting(4);
      const queue = await signs().prepare({ x: early });
      early.dispose();
      queue();
    },
  ],
  [
    "signs has been disposed",
    () => {
      using model = signs();
      return model.run({ x });
    },
  ],
])("refused: %s", async (cause, call) => {
  const outcome = (async () => call())();
  await expect(outcome).rejects.toThrow(Refusal);
  await expect(outcome).rejects.toThrow(cause);
});

test("a compile that has failed is tried again", async () => {
  const model = signs();
  vi.spyOn(cpu, "loadAsync").mockRejectedValueOnce(new Error("out of memory"));
  await expect(model.run({ x })).rejects.toThrow("out of memory");
  expect(valuesOf((await model.run({ x })).up)).toEqual([1, 2, 3, 4]);
});

// Running sums keep each step in a kernel of its own, and the arrays are too large to be folded.
test.each<[string, number, (w: GraphValue, earlier: GraphValue) => GraphValue, number]>([
  ["each from the two before", 40, (w, earlier) => w.add(earlier).cumsum(0), 267_914_296],
  ["in a long chain", 2000, (w) => w.add(1).cumsum(0), 2001],
])("weights may be made from weights, %s", async (_, steps, next, expected) => {
  const body = ({ x }, graph: GraphBuilder) => {
    const first = graph.constant(Tensor.from(i32, [1, 8200], (at) => +(at === 0), cpu));
    let [w, earlier]: GraphValue[] = [first, first];
    for (let step = 0; step < steps; step++) [w, earlier] = [next(w, earlier), w];
    return { y: x.add(w) };
  };
  using model = graphModel("deep", { x: { dtype: i32, shape: [1] } }, body, { device: cpu });
  const { y } = await model.run({ x: Tensor.zeros(i32, [1], cpu) });
  expect(y.toArray()[0]).toBe(expected);
});

test("any text is a name", async () => {
  const [input, output] = ['"*/\n', "__proto__"];
  const model = graphModel(
    "a/b",
    { [input]: { dtype: f32, shape: [4] } },
    (inputs) => ({ [output]: inputs[input].neg() }),
    {
      device: "sim:sm_80",
    },
  );
  const results = Object.entries(await model.run({ [input]: x }));
  expect(results.map(([name, tensor]) => [name, valuesOf(tensor)])).toEqual([[output, [-0, -1, -2, -3]]]);
});

test("shapes share their weights, only the latest keep their buffers, and disposing frees all", async () => {
  const table = counting(2 ** 15);
  const [inputs, outputs] = [Array.from({ length: 24 }, (_, at) => counting(at + 1)), { y: counting(1) }];
  const model = graphModel(
    "total",
    { x: { dtype: f32, shape: ["N"] } },
    (given, graph) => ({ y: graph.constant(table).min().add(given.x.flip(0).cumsum(0).max()) }),
    { device: cpu },
  );
  const allocate = vi.spyOn(cpu, "allocate");
  const held = () => allocate.mock.results.map(({ value }): Storage => value).filter((storage) => !storage.disposed);
  const counts: number[] = [];
  for (const input of [...inputs, inputs[2]]) {
    await model.run({ x: input }, { outputs });
    expect(valuesOf(outputs.y)).toEqual([(input.size * (input.size - 1)) / 2]);
    counts.push(held().length);
  }
  expect(counts[23]).toBeLessThan(counts[15] + 3);
  expect(allocate.mock.calls.filter(([bytes]) => bytes === 4 * table.size)).toHaveLength(1);
  model.dispose();
  expect(held()).toEqual([]);
});
