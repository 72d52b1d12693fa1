import { bool, f32, i64 } from "@core/ir";
import { expect, test } from "vitest";
import { attribute, graph, input, message, model, node, run, sample, tensor } from "./encoder.fixture.ts";
import { parseOnnx } from "./read.ts";

const x = input("x", f32, ["n"]);
const integers = (...values: number[]) => sample(values, [values.length], i64);
const integer = (value: number) => sample([value], [], i64);

test("shape arithmetic is worked out for each shape, and asks for no input's value", () => {
  const nodes = [
    node("s = Shape x"),
    node("h = Div s two"),
    node("t = Concat h two", { axis: 0n }),
    node("y = Reshape x t"),
  ];
  const source = parseOnnx(model({ nodes, inputs: [x], weights: [tensor("two", integers(2))] }));
  const shapeFor = (length: number) =>
    run(source, [sample(Array(length).fill(0))], () => expect.unreachable())[0].shape;
  expect([2, 6].map(shapeFor)).toEqual([
    [1, 2],
    [3, 2],
  ]);
});

test("only an input that decides a shape is asked for", () => {
  const nodes = [node("g = Gather x at"), node("p = Pow g power"), node("y = Expand p shape")];
  const inputs = [x, input("at", i64, []), input("power", f32, []), input("shape", i64, [1])];
  const asked: string[] = [];
  const given = [sample([2, 3]), integer(-1), sample([2], []), integers(3)];
  expect(run(parseOnnx(model({ nodes, inputs })), given, (name) => asked.push(name))).toEqual([sample([9, 9, 9])]);
  expect(asked).toEqual(["shape"]);
});

test("a shape that the model's layers decide is refused in a model that must be one graph", () => {
  const source = parseOnnx(model({ nodes: [node("p = MatMul x x"), node("y = NonZero p")], inputs: [x] }));
  expect(() => run(source, [sample([1])])).toThrow(
    /node "the y" \(NonZero\): a shape .* depends on what the model's layers compute/,
  );
});

test("If takes one branch, which sees the names around it, and the other need not make sense", () => {
  const branches = {
    then_branch: graph({ nodes: [node("y = Neg x")] }),
    else_branch: graph({ nodes: [node("y = Squeeze x", { axes: [0n] })] }),
  };
  const source = parseOnnx(model({ nodes: [node("y = If c", branches)], inputs: [x, input("c", bool, [])] }, 11));
  expect(run(source, [sample([1, 2]), sample([1], [], bool)])).toEqual([sample([-1, -2])]);
  expect(run(source, [sample([7]), sample([0], [], bool)])).toEqual([sample([7], [])]);
});

test("in one graph, a loop is written out, up to a limit", () => {
  const body = graph({
    nodes: [node("next = Add sum sum")],
    inputs: [input("turn", i64, []), input("more", bool, []), input("sum", f32, [1])],
    outputs: ["more", "next", "turn"],
  });
  const parts = {
    nodes: [node("y turns = Loop count _ x", { body })],
    inputs: [x, input("count", i64, [])],
    outputs: ["y", "turns"],
  };
  const source = parseOnnx(model(parts));
  expect(run(source, [sample([1]), integer(3)])).toEqual([sample([8]), integers(0, 1, 2)]);
  expect(run(source, [sample([1]), integer(0)])).toEqual([sample([1]), integers()]);
  expect(() => run(source, [sample([1]), integer(1e9)])).toThrow("runs more than 1024 times");
});

test("sequences are resolved", () => {
  const nodes = [
    node("parts = SplitToSequence x two"),
    node("last = SequenceAt parts back"),
    node("rest = SequenceErase parts"),
    node("turned = SequenceInsert rest last back"),
    node("y = ConcatFromSequence turned", { axis: 0n }),
  ];
  const source = parseOnnx(
    model({ nodes, inputs: [x], weights: [tensor("two", integer(2)), tensor("back", integer(-1))] }),
  );
  expect(run(source, [sample([1, 2, 3, 4, 5])])).toEqual([sample([1, 2, 5, 3, 4])]);
});

test("functions call each other, with attributes passed on or left to their defaults", () => {
  const leaky = message({
    1: "Leaky",
    4: "a",
    5: "b",
    7: node("b = LeakyRelu a", { alpha: { 21: "slope" } }),
    10: "own",
    11: attribute("slope", 0.5),
  });
  const twice = message({
    1: "Twice",
    4: "a",
    5: "c",
    7: [node("b = own.Leaky a"), node("c = own.Leaky b", { slope: { 21: "second" } })],
    10: "own",
  });
  const nodes = [node("y = own.Twice x", { second: 0.25 }), node("z = own.Twice x")];
  const source = parseOnnx(model({ nodes, inputs: [x], outputs: ["y", "z"] }, 21, [leaky, twice]));
  expect(run(source, [sample([-8, 8])])).toEqual([sample([-1, 8]), sample([-2, 8])]);
});

test("nodes may stand in any order, in a subgraph and in a function too", () => {
  const branch = graph({ nodes: [node("b = Neg a"), node("a = Add x late")], outputs: ["b"] });
  const nested = graph({ nodes: [node("c = If on", { then_branch: branch, else_branch: branch })], outputs: ["c"] });
  const quadruple = message({
    1: "Quadruple",
    4: "a",
    5: "c",
    7: [node("c = Add b b"), node("b = Add a a")],
    10: "own",
  });
  const nodes = [node("y = If on", { then_branch: nested, else_branch: nested }), node("late = own.Quadruple x")];
  const source = parseOnnx(
    model({ nodes, inputs: [x], weights: [tensor("on", sample([1], [], bool))] }, 21, [quadruple]),
  );
  expect(run(source, [sample([1, 2])])).toEqual([sample([-5, -10])]);
});

test("a long chain may be written backwards", () => {
  const nodes = Array.from({ length: 20_000 }, (_, at) =>
    node(`v${at} = Identity ${at === 19_999 ? "x" : `v${at + 1}`}`),
  );
  expect(run(parseOnnx(model({ nodes, inputs: [x], outputs: ["v0"] })), [sample([3])])).toEqual([sample([3])]);
});

test.for([
  [
    ["y = Neg a", "a = Add x b", "b = Exp a"],
    'node "the a" (Add) depends on its own output, by way of node "the b" (Exp)',
  ],
  [["y = Neg y"], 'node "the y" (Neg) depends on its own output'],
  [["y = Neg x", "y = Exp x"], '"y" is made twice'],
])("%j has no order, and is refused", ([lines, cause]) => {
  expect(() => parseOnnx(model({ nodes: lines.map((line) => node(line)), inputs: [x] }))).toThrow(cause);
});

test("a registered operator's inputs and outputs may be left out", () => {
  const operators = { "acme.Foo": ([a, b, c]) => [b ?? a.add(c), undefined, a.neg()] };
  const runOf = (line) =>
    run(parseOnnx(model({ nodes: [node(line)], inputs: [x], outputs: ["y", "z"] }), { operators }), [sample([2])]);
  expect(runOf("y _ z = acme.Foo x _ x")).toEqual([sample([4]), sample([-2])]);
  expect(() => runOf("y z = acme.Foo x _ x")).toThrow('it gives nothing for its output "z"');
});

test("a function that calls itself is refused", () => {
  const endless = message({ 1: "Again", 4: "a", 5: "b", 7: node("b = own.Again a"), 10: "own" });
  expect(() => parseOnnx(model({ nodes: [node("y = own.Again x")] }, 21, [endless]))).toThrow("own.Again calls itself");
});

test.for<[Uint8Array, string]>([
  [node("y = Add x z"), '(Add): "z" is not an input, an initialiser or the output of a node'],
  [node("y = Add x"), "(Add): its input 1 is missing"],
  [node("y = Concat x x"), "(Concat): attribute axis: it is missing"],
  [node("y = Softmax x", { axis: "last" }), "(Softmax): attribute axis: expected"],
  [node("y = Gelu x", { approximate: "fast" }), '(Gelu): attribute approximate: "fast" is not one of none, tanh'],
  [node("y z = Relu x"), "(Relu): it names 2 outputs, but has 1"],
  [node("y = Softmax x", { axis: 3n }), "(Softmax): there is no axis 3"],
])("a refusal names the node: %1", ([faulty, cause]) => {
  expect(() => run(parseOnnx(model({ nodes: [faulty], inputs: [x] })), [sample([1])])).toThrow(
    `model: node "the y" ${cause}`,
  );
});

test("a value's name is an identifier, and its op comes from its node", () => {
  const source = parseOnnx(model({ nodes: [node('../a";*/b = Exp x')], inputs: [x], outputs: ['../a";*/b'] }));
  const [op] = source.specialise([{ shape: [1], elements: () => expect.unreachable() }]).nested;
  expect([op.result.name, op.location]).toMatchObject(["a_b", { subject: 'node "the ../a\\";*/b" (Exp)' }]);
});
