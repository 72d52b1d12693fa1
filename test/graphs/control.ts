/** Models whose shapes, branches and loops depend on what they compute, on every device. */
import assert from "node:assert/strict";
import { bool, cpu, type Device, f32, i64, loadModel, type Model, type RunInput, Tensor } from "tilewright";
import {
  graph,
  input,
  message,
  model,
  node,
  sample,
  tensor,
} from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import type { GraphCase } from "./cases.ts";

type Parts = Parameters<typeof model>[0];

const x = input("x", f32, ["n"]);
const integer = (name: string, value: number): Uint8Array => tensor(name, sample([value], [], i64));
const float = (name: string, value: number): Uint8Array => tensor(name, sample([value], []));
const counted = [input("turn", i64, []), input("on", bool, [])];

/** Each output as its shape and its elements. */
async function resultsOf(loaded: Model, inputs: Record<string, RunInput>): Promise<string> {
  const outputs = Object.values(await loaded.run(inputs));
  return outputs.map((output) => `[${output.shape}] ${output.toArray().join(" ")}`.trim()).join("; ");
}

/** After the first `compiling` requests, no other may wait for the compiler. */
function served(
  name: string,
  parts: Parts,
  compiling: number,
  requests: readonly (readonly [Record<string, RunInput>, string | RegExp])[],
  functions: Uint8Array[] = [],
): GraphCase {
  return {
    name: `control: ${name}`,
    async run(device: Device) {
      let builds = 0;
      using loaded = await loadModel(model(parts, 21, functions), { device, onProgress: () => builds++ });
      for (const [at, [inputs, expected]] of requests.entries()) {
        const before = builds;
        if (typeof expected === "string") assert.equal(await resultsOf(loaded, inputs), expected);
        else await assert.rejects(loaded.run(inputs), expected);
        if (at >= compiling) assert.equal(builds, before, `request ${at} was compiled`);
      }
    },
  };
}

const doubling = graph({
  nodes: [node("next = Add sum sum"), node("top = ReduceMax next", { keepdims: 0n }), node("more = Less top bound")],
  inputs: [...counted, input("sum", f32, ["n"])],
  outputs: ["more", "next", "top"],
});

const countTo = [
  node("top = ReduceMax x", { keepdims: 0n }),
  node("end = Cast top", { to: 7n }),
  node("y = Range zero end one"),
];
const ends = [integer("zero", 0), integer("one", 1)];

export const controlCases: readonly GraphCase[] = [
  served("a Range whose end the model computes", { nodes: countTo, inputs: [x], weights: ends }, 2, [
    [{ x: [1, 3] }, "[3] 0 1 2"],
    [{ x: [-4] }, "[0]"],
    [{ x: [2, 5, 1] }, "[5] 0 1 2 3 4"],
    [{ x: [1e9] }, /computes the shape \[1000000000\], and such an array has at most 2²⁸ elements/],
    [{ x: [1] }, "[1] 0"],
  ]),
  served(
    "an input's value is a free size",
    { nodes: [node("y = Expand x shape")], inputs: [input("x", f32, [1, 2]), input("shape", i64, [2])] },
    1,
    [
      [{ x: [[1, 2]], shape: [2, 2] }, "[2,2] 1 2 1 2"],
      [{ x: [[3, 4]], shape: [3, 2] }, "[3,2] 3 4 3 4 3 4"],
    ],
  ),
  served(
    "NonZero and Compress of a product",
    {
      nodes: [node("p = MatMul m m"), node("y = NonZero p"), node("big = Greater x two"), node("z = Compress x big")],
      inputs: [input("m", f32, [2, 2]), x],
      weights: [float("two", 2)],
      outputs: ["y", "z"],
    },
    2,
    [
      [
        {
          m: [
            [1, 1],
            [0, 1],
          ],
          x: [5, 1, 3],
        },
        "[2,3] 0 0 1 0 1 1; [2] 5 3",
      ],
      [
        {
          m: [
            [0, 1],
            [0, 0],
          ],
          x: [1],
        },
        "[2,0]; [0]",
      ],
      [
        {
          m: [
            [0, 1],
            [1, 0],
          ],
          x: [1, 7, 8, 9],
        },
        "[2,2] 0 1 0 1; [3] 7 8 9",
      ],
    ],
  ),
  served(
    "a computed branch, inside a function, with a computed size in it",
    {
      nodes: [node("before = Neg x"), node("c = own.Count x"), node("y = Concat before c", { axis: 0n })],
      inputs: [x],
    },
    2,
    [
      [{ x: [3, 1] }, "[5] -3 -1 0 1 2"],
      [{ x: [-1, -2] }, "[4] 1 2 1 2"],
      [{ x: [2] }, "[3] -2 0 1"],
      [{ x: [-5] }, "[2] 5 5"],
    ],
    [
      message({
        1: "Count",
        4: "a",
        5: "b",
        7: [
          node("zero = Constant", { value_float: 0 }),
          node("one = Constant", { value_float: 1 }),
          node("top = ReduceMax a", { keepdims: 0n }),
          node("positive = Greater top zero"),
          node("b = If positive", {
            then_branch: graph({ nodes: [node("end = Abs top"), node("y = Range zero end one")] }),
            else_branch: graph({ nodes: [node("y = Abs a")] }),
          }),
        ],
        10: "own",
      }),
    ],
  ),
  served(
    "a loop with any count, and a computed stop",
    {
      nodes: [node("y tops = Loop count go x", { body: doubling })],
      inputs: [x, input("count", i64, []), input("go", bool, [])],
      weights: [float("bound", 20)],
      outputs: ["y", "tops"],
    },
    2,
    [
      [{ x: [1, 3], count: 10, go: true }, "[2] 8 24; [3] 6 12 24"],
      [{ x: [1], count: 0, go: true }, "[1] 1; [0]"],
      [{ x: [1, 2, 0], count: 2, go: true }, "[3] 4 8 0; [2] 4 8"],
      [{ x: [7], count: 5, go: false }, "[1] 7; [0]"],
      [{ x: [7], count: 2n ** 63n - 1n, go: true }, "[1] 28; [2] 14 28"],
    ],
  ),
  served(
    "a loop whose value grows, and one that would run too long",
    {
      nodes: [
        node("y = Loop count _ x", {
          body: graph({
            nodes: [
              node("last = Gather list turn"),
              node("row = Reshape last flat"),
              node("next = Concat list row", { axis: 0n }),
            ],
            inputs: [...counted, input("list", f32, ["m"])],
            outputs: ["on", "next"],
          }),
        }),
      ],
      inputs: [x, input("count", i64, [])],
      weights: [tensor("flat", sample([1], [1], i64))],
    },
    1,
    [
      [{ x: [4, 5], count: 3 }, "[5] 4 5 4 5 4"],
      [{ x: [4], count: 1e9 }, /\(Loop\): it runs more than 100000 times/],
      [{ x: [1, 2, 3], count: 5 }, "[8] 1 2 3 1 2 3 1 2"],
    ],
  ),
  served(
    "a loop in a loop",
    {
      nodes: [
        node("y = Loop count _ x", {
          body: graph({
            nodes: [
              node("outer = Loop turn _ sum", {
                body: graph({
                  nodes: [node("inner = Add part x")],
                  inputs: [input("step", i64, []), input("still", bool, []), input("part", f32, ["n"])],
                  outputs: ["still", "inner"],
                }),
              }),
            ],
            inputs: [...counted, input("sum", f32, ["n"])],
            outputs: ["on", "outer"],
          }),
        }),
      ],
      inputs: [x, input("count", i64, [])],
    },
    1,
    [
      [{ x: [1, 2], count: 4 }, "[2] 7 14"],
      [{ x: [3], count: 3 }, "[1] 12"],
    ],
  ),
  served(
    "a Scan backwards along the columns",
    {
      nodes: [
        node("y sums = Scan start m", {
          body: graph({
            nodes: [node("next = Add sum column")],
            inputs: [input("sum", f32, [2]), input("column", f32, [2])],
            outputs: ["next", "next"],
          }),
          num_scan_inputs: 1n,
          scan_input_axes: [1n],
          scan_input_directions: [1n],
          scan_output_axes: [1n],
          scan_output_directions: [1n],
        }),
      ],
      inputs: [input("start", f32, [2]), input("m", f32, [2, "n"])],
      outputs: ["y", "sums"],
    },
    2,
    [
      [
        {
          start: [0, 100],
          m: [
            [1, 2, 3],
            [4, 5, 6],
          ],
        },
        "[2] 6 115; [2,3] 6 5 3 115 111 106",
      ],
      [{ start: [7, 8], m: [[], []] }, "[2] 7 8; [2,0]"],
      [
        {
          start: [0, 0],
          m: [
            [1, 2],
            [3, 4],
          ],
        },
        "[2] 3 7; [2,2] 3 2 7 4",
      ],
    ],
  ),
  served(
    "a loop stacks empty values",
    {
      nodes: [
        node("y = Loop count _", {
          body: graph({ nodes: [node("each = Neg x")], inputs: counted, outputs: ["on", "each"] }),
        }),
      ],
      inputs: [x, input("count", i64, [])],
    },
    1,
    [[{ x: [], count: 3 }, "[3,0]"]],
  ),
  served(
    "a negative bound is a free size too",
    {
      nodes: [node("y = Slice x start end")],
      inputs: [x, input("start", i64, [1])],
      weights: [tensor("end", sample([100], [1], i64))],
    },
    1,
    [
      [{ x: [1, 2, 3, 4, 5], start: [-2] }, "[2] 4 5"],
      [{ x: [1, 2, 3, 4, 5], start: [-3] }, "[3] 3 4 5"],
    ],
  ),
  served(
    "a short mask is data",
    { nodes: [node("y = Compress x mask")], inputs: [input("x", f32, [3]), input("mask", bool, [3])] },
    1,
    [
      [{ x: [1, 2, 3], mask: [true, false, true] }, "[2] 1 3"],
      [{ x: [1, 2, 3], mask: [false, true, true] }, "[2] 2 3"],
    ],
  ),
  served(
    "a short list of lengths is data",
    {
      nodes: [node("end = ReduceMax lengths", { keepdims: 0n }), node("y = Range zero end one")],
      inputs: [input("lengths", i64, [3])],
      weights: ends,
    },
    1,
    [
      [{ lengths: [1, 2, 3] }, "[3] 0 1 2"],
      [{ lengths: [4, 2, 2] }, "[4] 0 1 2 3"],
    ],
  ),
  served(
    "a size that is counted among positions",
    {
      nodes: [
        node("length = Size x"),
        node("places = Range zero length one"),
        node("odd = Mod places two"),
        node("mask = Cast odd", { to: 9n }),
        node("y = Compress x mask"),
      ],
      inputs: [x],
      weights: [...ends, integer("two", 2)],
    },
    1,
    [
      [{ x: [1, 2, 3, 4] }, "[2] 2 4"],
      [{ x: [1, 2, 3, 4, 5, 6, 7] }, "[3] 2 4 6"],
    ],
  ),
  served(
    "a loop looks its sizes up",
    {
      nodes: [
        node("y = Loop count _", {
          body: graph({
            nodes: [
              node("end = Gather table turn"),
              node("list = Range zero end one"),
              node("sum = ReduceSum list", { keepdims: 0n }),
            ],
            inputs: counted,
            outputs: ["on", "sum"],
          }),
        }),
      ],
      inputs: [input("count", i64, [])],
      weights: [...ends, tensor("table", sample([3, 5, 4, 7, 6], [5], i64))],
    },
    1,
    [
      [{ count: 2 }, "[2] 3 10"],
      [{ count: 5 }, "[5] 3 10 6 21 15"],
    ],
  ),
  served(
    "a loop reads a sequence and appends to another, as PyTorch's repeat_interleave does",
    {
      nodes: [
        node("product = MatMul x weight"),
        node("counts = Cast product", { to: 7n }),
        node("length = Shape x", { end: 1n }),
        node("ones = Expand one length"),
        node("rows = SplitToSequence x ones"),
        node("repeats = SplitToSequence counts"),
        node("none = SequenceEmpty"),
        node("all = Loop length _ none", {
          body: graph({
            nodes: [
              node("row = SequenceAt rows turn"),
              node("times = SequenceAt repeats turn"),
              node("shape = Concat times width", { axis: 0n }),
              node("copies = Expand row shape"),
              node("next = SequenceInsert list copies"),
            ],
            inputs: [...counted, message({ 1: "list" })],
            outputs: ["on", "next"],
          }),
        }),
        node("y = ConcatFromSequence all", { axis: 0n }),
      ],
      inputs: [input("x", f32, ["n", 2])],
      weights: [integer("one", 1), tensor("width", sample([2], [1], i64)), tensor("weight", sample([1, 0]))],
    },
    2,
    [
      [{ x: { shape: [3, 2], data: [2, 7, 3, 8, 2, 9] } }, "[7,2] 2 7 2 7 3 8 3 8 3 8 2 9 2 9"],
      [{ x: { shape: [4, 2], data: [3, 1, 2, 2, 2, 3, 2, 4] } }, "[9,2] 3 1 3 1 3 1 2 2 2 2 2 3 2 3 2 4 2 4"],
      [
        { x: { shape: [5, 2], data: [2, 1, 4, 2, 2, 3, 2, 4, 2, 5] } },
        "[12,2] 2 1 2 1 4 2 4 2 4 2 4 2 2 3 2 3 2 4 2 4 2 5 2 5",
      ],
    ],
  ),
  served(
    "a loop reads the last of the sequence that it stacks, and stops by it",
    {
      nodes: [
        node("first = SequenceConstruct x x"),
        node("all = Loop _ go first", {
          body: graph({
            nodes: [
              node("last = SequenceAt list back"),
              node("twice = Add last last"),
              node("next = SequenceInsert list twice"),
              node("square = MatMul twice twice"),
              node("more = Less square bound"),
            ],
            inputs: [...counted, message({ 1: "list" })],
            outputs: ["more", "next"],
          }),
        }),
        node("y = ConcatFromSequence all", { axis: -1n, new_axis: 1n }),
        node("z = SequenceLength all"),
      ],
      inputs: [x, input("go", bool, [])],
      weights: [integer("back", -1), float("bound", 100)],
      outputs: ["y", "z"],
    },
    2,
    [
      [{ x: [1, 2], go: true }, "[2,5] 1 1 2 4 8 2 2 4 8 16; [] 5"],
      [{ x: [1, 2], go: false }, "[2,2] 1 1 2 2; [] 2"],
      [{ x: [2, 3], go: true }, "[2,4] 2 2 4 8 3 3 6 12; [] 4"],
    ],
  ),
  {
    name: "control: runs in stages overlap, see their inputs as they were, and write the outputs that are given",
    async run(device) {
      using loaded = await loadModel(model({ nodes: countTo, inputs: [x], weights: ends }), { device });
      const [given, y] = [Tensor.zeros(f32, [1], device), Tensor.zeros(i64, [4], device)];
      const runs = [2, 4, 3].map((end) =>
        loaded.run({ x: given.set(Tensor.full(f32, [1], end, cpu)) }, end === 4 ? { outputs: { y } } : {}),
      );
      assert.deepEqual(
        (await Promise.all(runs)).map((results) => results.y.size),
        [2, 4, 3],
      );
      assert.deepEqual([...y.toArray()], [0n, 1n, 2n, 3n]);
    },
  },
  {
    name: "control: a cache stays on the device from run to run",
    async run(device) {
      const parts = {
        nodes: [node("present = Concat past x", { axis: 0n }), node("y = ReduceSum present")],
        inputs: [x, input("past", f32, ["p"])],
        outputs: ["y", "present"],
      };
      using loaded = await loadModel(model(parts), { device });
      let past: RunInput = new Float32Array(0);
      for (const token of [1, 2, 3, 4]) {
        const { y, present }: Record<string, Tensor> = await loaded.run(
          { x: [token], past },
          { onDevice: ["present"] },
        );
        assert.deepEqual([y.device, present.device, y.toArray()[0]], [cpu, device, (token * (token + 1)) / 2]);
        if (past instanceof Tensor) past.dispose();
        past = present;
      }
      await assert.rejects(loaded.run({ x: [1], past }, { onDevice: ["future"] }), /has no output "future"/);
    },
  },
];
