/**
 * The reference evaluator: what each primitive means, in plain loops that share nothing with the lowering. Sums and
 * products of floats are taken in float64, and rounded once. Any free size that it meets is pinned.
 */
import {
  arith,
  convertScalar,
  type DType,
  elementOf,
  f32,
  formatOf,
  i64,
  isFloat,
  javascriptFor,
  type Operation,
  type OpOf,
  type Region,
  type Scalar,
  scalarRuntime,
  type Value,
} from "@core/ir";
import { bytesFor, type Device, elementCount, storedElements, Tensor, type Values } from "@core/runtime";
import type { block } from "@dialect/gpu-layout";
import { pinned, pinnedAll } from "../sizes/decisions.ts";
import { positionIn, tensorsOf } from "./callee.ts";
import { evaluatedSite, rejection, siteOf } from "./checks.ts";
import * as graph from "./ops.ts";
import { ArrayType, arrayType, Elements } from "./types.ts";

/** Any of `Values`, which as a union cannot be written to. */
interface Cells {
  readonly length: number;
  [position: number]: Scalar;
}

const shapeOf = (value: Value): readonly number[] => pinnedAll(arrayType(value).shape);

/** Zeros. A scalar is one cell. */
function allocate({ type }: Value): Cells {
  const dtype = formatOf(elementOf(type)) ? f32 : elementOf(type);
  return storedElements(
    dtype,
    new ArrayBuffer((type instanceof ArrayType ? pinned(type.size) : 1) * bytesFor(dtype, 1)),
  );
}

type Combine = (total: Scalar, next: Scalar) => Scalar;

const floatCombiners: Record<block.ReductionKind, Combine> = {
  add: (a, b) => Number(a) + Number(b),
  mul: (a, b) => Number(a) * Number(b),
  min: (a, b) => Math.min(Number(a), Number(b)),
  max: (a, b) => Math.max(Number(a), Number(b)),
};

const integerCombiners: Record<block.ReductionKind, Combine> = {
  add: (a, b) => BigInt(a) + BigInt(b),
  mul: (a, b) => BigInt.asIntN(64, BigInt(a) * BigInt(b)),
  min: (a, b) => (BigInt(a) < BigInt(b) ? a : b),
  max: (a, b) => (BigInt(a) > BigInt(b) ? a : b),
};

const combinerFor = (kind: block.ReductionKind, dtype: DType): Combine =>
  (isFloat(dtype) ? floatCombiners : integerCombiners)[kind];

/** Rounds or wraps a total. */
const settle = (total: Scalar, dtype: DType): Scalar => convertScalar(total, dtype, i64);

type Loop = (runtime: typeof scalarRuntime, out: Cells, ...operands: readonly Cells[]) => void;
const loops = new Map<string, Loop>();

function elementwise(op: Operation, operands: readonly Cells[], out: Cells): void {
  const source = `for (let i = 0; i < out.length; i++) out[i] = ${javascriptFor(op, ["a[i]", "b[i]", "c[i]"])};`;
  const loop = loops.get(source) ?? (new Function("$", "out", "a", "b", "c", source) as Loop);
  loops.set(source, loop);
  loop(scalarRuntime, out, ...operands);
}

function view(op: graph.ViewOp, source: Cells, out: Cells): void {
  const [shape, strides] = [shapeOf(op.result), pinnedAll(op.strides)];
  let cursor = 0;
  const walk = (axis: number, at: number): void => {
    if (axis === shape.length) out[cursor++] = source[at];
    else for (let step = 0; step < shape[axis]; step++) walk(axis + 1, at + step * strides[axis]);
  };
  walk(0, pinned(op.offset));
}

function extent({ size, result }: OpOf<typeof graph.Extent>, out: Cells): void {
  const element = convertScalar(BigInt(pinned(size)), arrayType(result).element, i64);
  for (let at = 0; at < out.length; at++) out[at] = element;
}

function concat({ axis, result }: graph.ConcatOp, parts: readonly Cells[], out: Cells): void {
  const runs = elementCount(shapeOf(result).slice(0, axis));
  for (let run = 0, cursor = 0; run < runs; run++) {
    for (const part of parts) {
      const length = part.length / runs;
      for (let at = run * length; at < (run + 1) * length; at++) out[cursor++] = part[at];
    }
  }
}

function reduce({ kind, result }: graph.ReduceOp, source: Cells, out: Cells): void {
  const { element } = arrayType(result);
  const [combine, length] = [combinerFor(kind, element), source.length / out.length];
  for (let row = 0; row < out.length; row++) {
    let total = source[row * length];
    for (let at = 1; at < length; at++) total = combine(total, source[row * length + at]);
    out[row] = settle(total, element);
  }
}

function cumsum({ element, shape }: ArrayType, source: Cells, out: Cells): void {
  const [add, length] = [combinerFor("add", element), pinned(shape[shape.length - 1])];
  let total: Scalar = 0;
  for (let at = 0; at < out.length; at++) {
    total = at % length === 0 ? source[at] : add(total, source[at]);
    out[at] = settle(total, element);
  }
}

/** Pairs each element of the listed rows with its position in the table, where the table has that row. */
function forEachListed(table: Cells, rows: Cells, list: Cells, visit: (listed: number, inTable: number) => void): void {
  const width = list.length / rows.length;
  const height = table.length / width;
  for (let at = 0; at < rows.length; at++) {
    const row = Number(rows[at]);
    if (row < 0 || row >= height) continue;
    for (let column = 0; column < width; column++) visit(at * width + column, row * width + column);
  }
}

function scatter(table: Value, kind: block.ReductionKind | "replace", operands: readonly Cells[], out: Cells): void {
  const [initial, rows, updates] = operands;
  const { element } = arrayType(table);
  const combine: Combine = kind === "replace" ? (_, next) => next : combinerFor(kind, element);
  const totals = new Map<number, Scalar>();
  forEachListed(initial, rows, updates, (listed, at) =>
    totals.set(at, combine(totals.get(at) ?? initial[at], updates[listed])),
  );
  for (let at = 0; at < out.length; at++) out[at] = initial[at];
  for (const [at, total] of totals) out[at] = settle(total, element);
}

type MultiplyAdd = (a: number, b: number, sum: number) => number;

/** Storing the sum then rounds it, since a product's result is f32, f64 or i32. */
const multiplyAddFor = (result: Value): MultiplyAdd =>
  isFloat(arrayType(result).element) ? (a, b, sum) => a * b + sum : (a, b, sum) => (Math.imul(a, b) + sum) | 0;

function matmul(result: Value, a: Cells, b: Cells, out: Cells): void {
  const [height, width] = shapeOf(result).slice(-2);
  const depth = a.length / (out.length / width);
  const [multiplyAdd, sums, right] = [multiplyAddFor(result), new Float64Array(width), b as ArrayLike<number>];
  for (let row = 0; row * width < out.length; row++) {
    sums.fill(0);
    for (let k = 0; k < depth; k++) {
      const [factor, start] = [Number(a[row * depth + k]), (Math.floor(row / height) * depth + k) * width];
      for (let column = 0; column < width; column++) {
        sums[column] = multiplyAdd(factor, right[start + column], sums[column]);
      }
    }
    for (let column = 0; column < width; column++) out[row * width + column] = sums[column];
  }
}

function attend(op: graph.AttendOp, [given, values, reach]: readonly Cells[], out: Cells): void {
  const { scores, guarded, causal, result } = op;
  const [length, width] = [scores, result].map((value) => shapeOf(value).at(-1) ?? 1);
  const weights = Float64Array.from(given, Number);
  const voidRows: number[] = [];
  for (let row = 0; row * length < weights.length; row++) {
    const line = weights.subarray(row * length, (row + 1) * length);
    const height = shapeOf(scores).at(-2) ?? 1;
    if (causal) line.fill(Number.NEGATIVE_INFINITY, (row % height) + length - height + 1);
    if (op.reach) {
      const blocks = shapeOf(op.reach).at(-1) ?? 1;
      const block = Math.min(Math.floor((row % height) / graph.queriesOfReach), blocks - 1);
      const [last, first] = [0, 1].map((side) => Number(reach[(2 * Math.floor(row / height) + side) * blocks + block]));
      line.fill(Number.NEGATIVE_INFINITY, 0, Math.max(0, length - last)).fill(Number.NEGATIVE_INFINITY, first);
    }
    const peak = line.reduce((a, b) => Math.max(a, b));
    const total = line.reduce((sum, score) => sum + Math.exp(score - peak), 0);
    line.set(line.map((score) => Math.exp(score - peak) / total));
    if (guarded && !Number.isFinite(peak)) voidRows.push(row);
  }
  matmul(result, weights, values, out);
  for (const row of voidRows) for (let column = 0; column < width; column++) out[row * width + column] = 0;
}

function convolution(op: graph.ConvolutionOp, images: Cells, filters: Cells, out: Cells): void {
  const { strides, dilations, before } = op;
  const [[, height, width, channels], [features, tall, wide, depth]] = [shapeOf(op.images), shapeOf(op.filters)];
  const [[, rows, columns], perGroup] = [shapeOf(op.result), features / graph.groupsOf(op)];
  const multiplyAdd = multiplyAddFor(op.result);
  for (let at = 0; at < out.length; at++) {
    const [pixel, feature] = [Math.floor(at / features), at % features];
    const [image, row, column] = [
      Math.floor(pixel / columns / rows),
      Math.floor(pixel / columns) % rows,
      pixel % columns,
    ];
    let sum = 0;
    for (let tap = 0; tap < tall * wide; tap++) {
      const y = row * strides[0] + Math.floor(tap / wide) * dilations[0] - before[0];
      const x = column * strides[1] + (tap % wide) * dilations[1] - before[1];
      const isInside = y >= 0 && y < height && x >= 0 && x < width;
      const [source, weight] = [
        ((image * height + y) * width + x) * channels + Math.floor(feature / perGroup) * depth,
        (feature * tall * wide + tap) * depth,
      ];
      for (let c = 0; c < depth; c++) {
        sum = multiplyAdd(isInside ? Number(images[source + c]) : 0, Number(filters[weight + c]), sum);
      }
    }
    out[at] = sum;
  }
}

function recur({ initial, steps, step }: graph.RecurOp, [states, ...arrays]: readonly Cells[], out: Cells): void {
  const [rows, width] = shapeOf(initial);
  const write = (start: number, cells: Cells): void => {
    for (let at = 0; at < cells.length; at++) out[start + at] = cells[at];
  };
  for (let row = 0; row < rows; row++) {
    let state: Cells = Array.from({ length: width }, (_, at) => states[row * width + at]);
    for (let turn = 0; turn < pinned(steps); turn++) {
      const [next, emitted, goesOn] = run(step.graph.body, [[BigInt(row)], [BigInt(turn)], state, ...arrays]);
      write(row * (out.length / rows) + turn * emitted.length, emitted);
      state = next;
      if (!goesOn[0]) break;
    }
    write((row + 1) * (out.length / rows) - width, state);
  }
}

const valuesOf = (elements: Elements, value: Value): Values => elements.values(pinned(arrayType(value).size));

function checked(check: graph.CheckOp, source: Cells): Cells {
  const [least, greatest] = pinnedAll([check.least, check.greatest]);
  for (let at = 0; at < source.length; at++)
    if (source[at] < least || source[at] > greatest) throw rejection(evaluatedSite(siteOf(check), pinned), source[at]);
  return source;
}

/** What a user's kernel means is what `device` makes of it. */
function call({ callee }: graph.CallOp, operands: readonly Cells[], device: Device | undefined): Cells[] {
  if (!device) throw new Error(`there is no device to run ${callee.name}`);
  const program = callee.programFor(device.target);
  const parameters = tensorsOf(program);
  const tensors = parameters.map((parameter) => {
    const cells = operands[positionIn(callee.taken, parameter)];
    return Tensor.from(parameter.dtype, parameter.shape.map(Number), (at) => cells?.[at] ?? 0, device);
  });
  device
    .load(
      program,
      tensors.map(({ facts }) => facts),
    )
    .launch(tensors);
  return callee.given.map((parameter) => tensors[positionIn(parameters, parameter)].toArray());
}

function apply(op: Operation, operands: readonly Cells[], device?: Device): Cells[] {
  if (op.is(graph.Kernel)) return run(op.body, operands, device);
  if (op.is(graph.Call)) return call(op, operands, device);
  if (op.is(graph.Constant)) return [valuesOf(op.elements, op.result)];
  if (op.is(graph.Keep)) return [operands[0]];
  if (op.is(graph.Check)) return [checked(op, operands[0])];
  const [[first, second], out] = [operands, allocate(op.result)];
  if (out.length === 0) return [out];
  if (op.definition.elementwise) elementwise(op, operands, out);
  else if (op.is(arith.Constant)) out[0] = op.value;
  else if (op.is(arith.Splat)) for (let at = 0; at < out.length; at++) out[at] = first[0];
  else if (op.is(graph.Iota)) for (let at = 0; at < out.length; at++) out[at] = BigInt(at);
  else if (op.is(graph.Extent)) extent(op, out);
  else if (op.is(graph.View)) view(op, first, out);
  else if (op.is(graph.Concat)) concat(op, operands, out);
  else if (op.is(graph.Reduce)) reduce(op, first, out);
  else if (op.is(graph.Cumsum)) cumsum(arrayType(op.source), first, out);
  else if (op.is(graph.Gather)) forEachListed(first, second, out, (listed, at) => (out[listed] = first[at]));
  else if (op.is(graph.Scatter)) scatter(op.table, op.kind, operands, out);
  else if (op.is(graph.Matmul)) matmul(op.result, first, second, out);
  else if (op.is(graph.Attend)) attend(op, operands, out);
  else if (op.is(graph.Convolution)) convolution(op, first, second, out);
  else if (op.is(graph.Recur)) recur(op, operands, out);
  else throw new Error(`${op.name} is not a primitive of graphs`);
  return [out];
}

/** One op, on elements that the caller gives. */
export const evaluateOp = (op: Operation, operands: readonly Cells[]): ArrayLike<Scalar> => apply(op, operands)[0];

/** Computes values as they are asked for, each once. */
export class Evaluator {
  readonly #known = new WeakMap<Value, Cells>();
  readonly #argument: (argument: Value) => Elements;

  /** `argument` is asked for each argument of a region that a wanted value depends on. */
  constructor(argument?: (argument: Value) => Elements) {
    this.#argument =
      argument ??
      (({ name }) => {
        throw new Error(`the value depends on the argument ${name}`);
      });
  }

  /** Not to be changed. */
  values(wanted: Value): Values {
    // A model's chain of dependences may be deeper than the call stack.
    const pending = [wanted];
    for (let value = pending.pop(); value; value = pending.pop()) {
      if (this.#known.has(value)) continue;
      const { producer } = value;
      const missing = producer?.operands.filter((operand) => !this.#known.has(operand)) ?? [];
      if (missing.length > 0) pending.push(value, ...missing);
      else if (producer) step(producer, this.#known);
      else this.#known.set(value, valuesOf(this.#argument(value), value));
    }
    return this.#known.get(wanted) as Values;
  }

  elements(wanted: Value): Elements {
    return wanted.definedBy(graph.Constant)?.elements ?? Elements.from(elementOf(wanted.type), this.values(wanted));
  }
}

const operandsOf = ({ operands }: Operation, known: WeakMap<Value, Cells>): Cells[] =>
  operands.map((operand) => known.get(operand) as Cells);

function step(op: Operation, known: WeakMap<Value, Cells>, device?: Device): void {
  for (const [at, cells] of apply(op, operandsOf(op, known), device).entries()) known.set(op.results[at], cells);
}

/** Runs a whole region, and lets go of each array after its last use. */
function run(region: Region, inputs: readonly Cells[], device?: Device): Cells[] {
  const known = new WeakMap(region.arguments.map((argument, at) => [argument, inputs[at]]));
  const { operations, terminator } = region;
  const lastUsers = new Map(operations.flatMap((op) => op.operands.map((operand) => [operand, op] as const)));
  for (const op of operations.slice(0, -1)) {
    step(op, known, device);
    for (const operand of op.operands) if (lastUsers.get(operand) === op) known.delete(operand);
  }
  return operandsOf(terminator, known);
}

/** `device` runs the kernels that the graph calls. */
export function evaluateGraph({ body }: graph.GraphOp, inputs: readonly Elements[], device?: Device): Elements[] {
  const outputs = run(
    body,
    inputs.map((input, at) => valuesOf(input, body.arguments[at])),
    device,
  );
  return outputs.map((cells, at) => Elements.from(arrayType(body.terminator.operands[at]).element, cells));
}
