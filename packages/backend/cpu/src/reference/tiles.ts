/** The code for ops that make one tile of others. */
import {
  arith,
  type DType,
  elementOf,
  f64,
  inexactIndex,
  isBigInteger,
  isFloat,
  javascriptFor,
  javascriptForInexact,
  type Operation,
  type OpOf,
  Refusal,
  Value,
} from "@core/ir";
import { rowMajorStrides } from "@core/runtime";
import { block, product } from "@dialect/gpu-layout";
import { nest, offsetBy, type Script } from "./script.ts";

const everyPosition = (shape: readonly number[]) => shape.map((extent) => [0, extent] as const);

/** A statement that refuses an index which has just lost digits, or else nothing. */
function checkExact(script: Script, op: Operation, result: string, operands: readonly string[]): string {
  const condition = javascriptForInexact(op, result, operands);
  const { location } = op;
  return condition ? `if (${condition}) throw ${script.import(() => new Refusal(inexactIndex, { location }))}();` : "";
}

export function emitElementwise(script: Script, op: Operation): void {
  const [result, ...names] = [op.result, ...op.operands].map((value) => script.name(value));
  if (!block.isTile(op.result)) {
    script.line(`const ${result} = ${javascriptFor(op, names)}; ${checkExact(script, op, result, names)}`);
    return;
  }
  const sources = Object.fromEntries(names.map((name, at) => [`source${at}`, name]));
  const elements = Object.keys(sources).map((source) => `${source}[at]`);
  const check = checkExact(script, op, "values[at]", elements);
  const body = `for (let at = 0; at < values.length; at++) { values[at] = ${javascriptFor(op, elements)}; ${check} }`;
  script.call([op.result, ...op.operands], { values: result, ...sources }, body);
}

export function emitIota(script: Script, { axis, result }: OpOf<typeof block.Iota>): void {
  const { element, shape } = block.tileType(result);
  const count = isBigInteger(element) ? `BigInt(i${axis})` : `i${axis}`;
  const body = nest(everyPosition(shape), `values[at++] = ${count};`);
  script.call([result], { values: script.name(result), at: 0 }, body);
}

/** Broadcasts, permutations and slices all read their source from some first element, by some step for each axis. */
function emitStrided(script: Script, { operands, result }: Operation, first: number, steps: readonly number[]): void {
  const body = nest(
    everyPosition(block.tileType(result).shape),
    `values[at++] = source[${first} + ${offsetBy(steps)}];`,
  );
  script.call([result], { values: script.name(result), source: script.name(operands[0]), at: 0 }, body);
}

export function emitBroadcast(script: Script, op: OpOf<typeof block.Broadcast>): void {
  const { shape } = block.tileType(op.source);
  const steps = rowMajorStrides(shape).map((step, axis) => (shape[axis] === 1 ? 0 : step));
  emitStrided(script, op, 0, steps);
}

export function emitPermute(script: Script, op: OpOf<typeof block.Permute>): void {
  const own = rowMajorStrides(block.tileType(op.source).shape);
  const steps = op.order.map((axis) => own[axis] ?? 0);
  emitStrided(script, op, 0, steps);
}

export function emitSlice(script: Script, op: OpOf<typeof block.Slice>): void {
  const steps = rowMajorStrides(block.tileType(op.source).shape);
  const first = op.origin.reduce((total, position, axis) => total + position * steps[axis], 0);
  emitStrided(script, op, first, steps);
}

const combiners = { add: arith.Add, mul: arith.Mul, min: arith.Min, max: arith.Max } as const;

/** Floats are combined in f64 and rounded once, which is as good as any order that a card may choose. */
export function emitReduce(script: Script, op: OpOf<typeof block.Reduce>): void {
  const { source, kind, axis, result } = op;
  const { shape } = block.tileType(source);
  const dtype = elementOf(result.type);
  const working: DType = isFloat(dtype) ? f64 : dtype;
  // The formulas are looked up by op, so these two are made only to be asked.
  const total = new Value(op, working);
  const combined = javascriptFor(combiners[kind].create({ left: total, right: total }), ["total", "next"]);
  const rounded = javascriptFor(arith.Cast.create({ source: total, to: dtype }), ["total"]);
  const [outer, length, inner] = [product(shape.slice(0, axis)), shape[axis], product(shape.slice(axis + 1))];
  const statement = `{
    const first = i0 * ${length * inner} + i1;
    let total = source[first];
    for (let at = 1; at < ${length}; at++) { const next = source[first + at * ${inner}]; total = ${combined}; }
    values[i0 * ${inner} + i1] = ${rounded};
  }`;
  const args = { values: script.name(result), source: script.name(source) };
  script.call([result], args, nest(everyPosition([outer, inner]), statement));
}
