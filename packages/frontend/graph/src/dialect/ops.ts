/**
 * The graph dialect: a few primitives on whole arrays, whose extents may be free sizes. The arithmetic of `@core/ir` applies to arrays of
 * one shape, and `arith.splat` makes a uniform one. Everything else that a model does is written in terms of these.
 *
 *   graph.graph {version = 1, symbol = "sums", inputs = ["x"], outputs = ["y"]} do (%x: array<2x3xf32>) {
 *     %columns = graph.view %x {strides = [1, 3], offset = 0} : array<3x2xf32>
 *     %y = graph.reduce %columns {kind = "add"} : array<3xf32>
 *     flow.yield [%y]
 *   }
 */

import {
  arith,
  arithmetic,
  attribute,
  type Builder,
  bool,
  type Dialect,
  type DType,
  defineOp,
  f16,
  floatFormats,
  flow,
  type Guard,
  i32,
  i64,
  type Operation,
  type OpOf,
  parse,
  Refusal,
  sameType,
  type Value,
} from "@core/ir";
import { bytesFor, footprint } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { exampleOf } from "../sizes/decisions.ts";
import { evaluated } from "../sizes/shape.ts";
import { exactQuotient, plus, type Size, Symbolic, sumOf, times } from "../sizes/size.ts";
import { Callee, typeOf } from "./callee.ts";
import { Attend, Convolution, Matmul, Panels, Parts } from "./product-ops.ts";
import { Step } from "./step.ts";
import { ArrayType, arrayType, Elements, graphTerms } from "./types.ts";

export * from "./product-ops.ts";

const { boolean, integer, listOf, oneOf, optional, string } = attribute;

const size: Guard<Size> = { accepts: (value): value is Size => value instanceof Symbolic || integer.accepts(value) };

const array: Guard<ArrayType> = { accepts: (value): value is ArrayType => value instanceof ArrayType };

/** The version of the graph level's text form, which users may store. */
export const formatVersion = 1;

/** The body takes the inputs, and yields the outputs. */
export const Graph = defineOp("graph.graph", {
  attributes: {
    version: oneOf(formatVersion),
    symbol: string,
    inputs: listOf(string),
    outputs: listOf(string),
    /** The types of the inputs and then of the outputs, once a pass has made bytes of those that are coded. */
    declared: optional(listOf(array)),
  },
  regions: ["body"],
  verify: ({ inputs, outputs, body }) =>
    !(
      body.arguments.filter(arrayType).length === inputs.length &&
      body.terminator.operands.filter(arrayType).length === outputs.length
    ) && "it names each array that its body takes, and each that it yields",
});
export type GraphOp = OpOf<typeof Graph>;

const elements: Guard<Elements> = { accepts: (value): value is Elements => value instanceof Elements };

export const Constant = defineOp("graph.constant", {
  attributes: { elements },
  results: "stated",
  verify: ({ elements: { dtype, bytes }, result }) =>
    !(arrayType(result).element === dtype && bytesFor(dtype, Number(arrayType(result).size)) === bytes.length) &&
    "it has one value of its type for each element",
  // This keeps a model's weights from being printed, as the key of a common subexpression.
  effects: () => [{ kind: "allocate" }],
});

/** Each element is its own position. */
export const Iota = defineOp("graph.iota", {
  results: "stated",
  verify: ({ result }) => arrayType(result).element !== i64 && "it counts in i64",
});

/** 0, 1, 2, … in i32. */
export const counting = (builder: Builder, count: Size): Value =>
  arithmetic(builder).cast(builder.value(Iota, {}, new ArrayType(i64, [count])), i32);

/** Each element is the value that a free size has in this run. */
export const Extent = defineOp("graph.extent", { attributes: { size }, results: "stated" });

/**
 * The element at (i, j, …) is the source's at the position `offset + i·strides[0] + j·strides[1] + …`. That makes a reshape,
 * a transpose, a slice, a reversal, a broadcast and a sliding window, and none of them copies anything.
 */
export const View = defineOp("graph.view", {
  operands: { source: "one" },
  attributes: { strides: listOf(size), offset: size },
  results: "stated",
  verify({ source, strides, offset, result }) {
    const [from, { element, shape }] = [arrayType(source), arrayType(result)];
    const { start, end } = footprint(evaluated({ shape, strides, offset }));
    return (
      !(element === from.element && strides.length === shape.length && start >= 0 && end <= exampleOf(from.size)) &&
      "it stays within its source"
    );
  },
});
export type ViewOp = OpOf<typeof View>;

export const Concat = defineOp("graph.concat", {
  operands: { sources: "many" },
  attributes: { axis: integer },
  results({ sources, axis }) {
    const { element, shape } = arrayType(sources[0]);
    return [new ArrayType(element, shape.with(axis, sumOf(sources.map((part) => arrayType(part).shape[axis]))))];
  },
  verify({ sources, axis }) {
    const [first, ...others] = sources
      .map(arrayType)
      .map(({ element, shape }) => new ArrayType(element, shape.with(axis, 0)));
    return !(axis >= 0 && others.every((other) => other.equals(first))) && "its sources differ only along its axis";
  },
});
export type ConcatOp = OpOf<typeof Concat>;

const checkRows = (source: Value): string | false =>
  (arrayType(source).shape.length === 0 || arrayType(source).element === bool) && "it takes rows of numbers";

/** Combines along the last axis, which goes. It means what `block.reduce` does. */
export const Reduce = defineOp("graph.reduce", {
  operands: { source: "one" },
  attributes: { kind: oneOf(...block.reductionKinds) },
  results: ({ source }) => [new ArrayType(arrayType(source).element, arrayType(source).shape.slice(0, -1))],
  verify: ({ source }) => checkRows(source),
});
export type ReduceOp = OpOf<typeof Reduce>;

/** Running sums along the last axis, each with its own element. Narrow types are summed wide, as in a reduction. */
export const Cumsum = defineOp("graph.cumsum", {
  operands: { source: "one" },
  results: ({ source }) => [source.type],
  verify: ({ source }) => checkRows(source),
});

const isRowList = (rows: Value): boolean =>
  arrayType(rows).shape.length === 1 && [i32, i64].some((type: DType) => type === arrayType(rows).element);

const rowsOf = (matrix: Value, rows: Value): ArrayType =>
  new ArrayType(arrayType(matrix).element, [arrayType(rows).size, arrayType(matrix).shape[1]]);

/** Those rows of a matrix. A row that it does not have is zeros. */
export const Gather = defineOp("graph.gather", {
  operands: { table: "one", rows: "one" },
  results: ({ table, rows }) => [rowsOf(table, rows)],
  verify: ({ table, rows }) =>
    !(arrayType(table).shape.length === 2 && isRowList(rows)) && "it takes a matrix, and a list of rows in i32 or i64",
});

/**
 * The table with those rows updated, in order. Whatever its shape, it counts as rows as wide as the updates. A row that it does not
 * have is left out. Of two that `replace` one, either wins.
 */
export const Scatter = defineOp("graph.scatter", {
  operands: { table: "one", rows: "one", updates: "one" },
  attributes: { kind: oneOf("replace", ...block.reductionKinds) },
  results: ({ table }) => [table.type],
  verify({ table, rows, updates }) {
    const [{ element, size }, { shape }] = [arrayType(table), arrayType(updates)];
    if (!isRowList(rows)) return "it takes a list of rows in i32 or i64";
    if (shape.length !== 2 || !sameType(updates.type, rowsOf(updates, rows).withElement(element)))
      return "it has one row of updates for each that it names";
    return size !== 0 && exactQuotient(size, shape[1]) === undefined && "its table is whole rows";
  },
});
export type ScatterOp = OpOf<typeof Scatter>;

/**
 * Its source, each element of which must lie from `least` to `greatest`, or else the run is rejected. Integers are indices into an
 * axis that ends at `greatest`, and floats have been rounded to a type that ends there. NaN passes.
 */
export const Check = defineOp("graph.check", {
  elementwise: true,
  operands: { source: "one" },
  attributes: { least: size, greatest: size },
  results: ({ source }) => [source.type],
  verify: ({ source, least, greatest }) =>
    !(
      [i32, i64, f16].some((type: DType) => type === arrayType(source).element) &&
      exampleOf(least) <= 0 &&
      exampleOf(greatest) >= 0
    ) && "it takes i32, i64 or f16, and a range that holds zero",
});
export type CheckOp = OpOf<typeof Check>;

/** An f16 value, whose rounding must not have overflowed. */
export const checkedHalf = (builder: Builder, source: Value): Value =>
  builder.value(Check, { source, least: -floatFormats.f16.largest, greatest: floatFormats.f16.largest });

/** Its source, which lies in memory as it is. What follows from it is computed in each run, so a narrow weight stays narrow. */
export const Keep = defineOp("graph.keep", {
  operands: { source: "one" },
  results: ({ source }) => [source.type],
  effects: () => [{ kind: "allocate" }],
});

const step: Guard<Step> = { accepts: (value): value is Step => value instanceof Step };

/** What a step may hold. It runs within one block, and has no memory but for the totals of its reductions. */
const suitsStep = (op: Operation, element: DType): boolean =>
  op.is(Reduce)
    ? arrayType(op.result).element === element
    : op.name.startsWith("arith.") ||
      [Iota, Extent, View, Concat, Gather, flow.Yield].some((each) => each === op.definition);

/**
 * Takes so many steps from each row of `initial`, each row by itself. A step's inputs are the number of its row, its own number, the
 * state, and `arrays`. It gives the next state, a list that it emits, and whether to go on.
 *
 * A row of the result is what each step emitted, with zeros for those that were not taken, and then the last state.
 */
export const Recur = defineOp("graph.recur", {
  operands: { initial: "one", arrays: "many" },
  attributes: {
    steps: size,
    step,
    /** Promises that what its step multiplies by a matrix is never larger than 1, or than the largest element of `initial`. */
    bounded: optional(boolean),
  },
  results({ initial, steps, step: { graph } }) {
    const { element, shape } = arrayType(initial);
    const emitted = times(steps, arrayType(graph.body.terminator.operands[1]).size);
    return [new ArrayType(element, [shape[0], plus(emitted, shape[1])])];
  },
  verify({ initial, arrays, step: { graph } }) {
    const [{ element, shape }, { arguments: taken, operations, terminator }] = [arrayType(initial), graph.body];
    const [counter, state] = [new ArrayType(i64, []), new ArrayType(element, shape.slice(1))];
    const emitted = new ArrayType(element, [arrayType(terminator.operands[1]).size]);
    const types = [counter, counter, state, ...arrays.map(arrayType), state, emitted, new ArrayType(bool, [])];
    const found = [...taken, ...terminator.operands];
    const stray = operations.find((op) => !suitsStep(op, element));
    if (stray) return `its step cannot hold this ${stray.name}`;
    return (
      !(
        shape.length === 2 &&
        found.length === types.length &&
        found.every(({ type }, at) => sameType(type, types[at]))
      ) && "its step takes two counters, a row of its state and its arrays, and gives that row, a list and a condition"
    );
  },
});
export type RecurOp = OpOf<typeof Recur>;

const callee: Guard<Callee> = { accepts: (value): value is Callee => value instanceof Callee };

/** A user's kernel. It changes no operand: an in-out parameter is one, and a result too. */
export const Call = defineOp("graph.call", {
  operands: { arrays: "many" },
  attributes: { callee },
  results: (op) => op.callee.given.map(typeOf),
  verify: ({ arrays, callee: { taken } }) =>
    !(arrays.length === taken.length && arrays.every(({ type }, at) => sameType(type, typeOf(taken[at])))) &&
    "it takes one array for each input and in-out parameter of its kernel",
  // This keeps the kernel from being traced, as the key of a common subexpression.
  effects: () => [{ kind: "allocate" }],
});
export type CallOp = OpOf<typeof Call>;

/** One fused group. Its operands and results lie in memory, and nothing inside it does. */
export const Kernel = defineOp("graph.kernel", {
  boundary: true,
  operands: { buffers: "many" },
  regions: ["body"],
  results: "stated",
  verify({ buffers, results, body }) {
    const match = (left: readonly Value[], right: readonly Value[]): boolean =>
      left.length === right.length && left.every(({ type }, at) => sameType(type, right[at].type));
    return (
      !(match(buffers, body.arguments) && match(results, body.terminator.operands)) &&
      "its body takes its buffers, and yields its results"
    );
  },
});
export type KernelOp = OpOf<typeof Kernel>;

export const graphDialect: Dialect = {
  ops: [
    Graph,
    Constant,
    Iota,
    Extent,
    View,
    Concat,
    Reduce,
    Cumsum,
    Gather,
    Scatter,
    Check,
    Matmul,
    Convolution,
    Attend,
    Panels,
    Parts,
    Keep,
    Recur,
    Call,
    Kernel,
  ],
  terms: {
    ...graphTerms,
    callee: Callee.parse,
    step(parser) {
      const text = parser.attribute();
      return typeof text === "string" ? new Step(parseGraph(text)) : parser.fail("expected the text of a graph");
    },
  },
};

export function parseGraph(text: string, file?: string): GraphOp {
  const root = parse(text, [arith.arithDialect, flow.flowDialect, graphDialect], file);
  if (!root.is(Graph)) throw new Refusal(`expected graph.graph, not ${root.name}`, { location: root.location });
  return root;
}

/** It is a kernel by itself, which takes its operands from memory as they are. */
export const standsAlone = (op: Operation): boolean => op.is(Call) || op.is(Recur);

const isFreeSize = (thing: unknown): boolean =>
  thing instanceof Symbolic || (Array.isArray(thing) && thing.some(isFreeSize));

/** Whether what the op itself does depends on a free size. */
export const hasFreeSizes = ({ operands, results, attributes }: Operation): boolean =>
  [...operands, ...results].some(({ type }) => type instanceof ArrayType && isFreeSize(type.shape)) ||
  isFreeSize(Object.values(attributes));
