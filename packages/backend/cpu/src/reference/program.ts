/** Turns a block program into one JavaScript function. */

import {
  type AnyOpDefinition,
  arith,
  flow,
  javascriptLiteral,
  type OpDefinition,
  type Operation,
  type OpOf,
  Refusal,
  type Region,
  type Value,
} from "@core/ir";
import { type Argument, sizeLimit } from "@core/runtime";
import { block, product } from "@dialect/gpu-layout";
import { MemoryEmitter } from "./memory.ts";
import { emitCheck, emitMessage } from "./messages.ts";
import { multiplier } from "./product.ts";
import { PhaseBarrier, runSideBySide } from "./roles.ts";
import { emitPointerLoad, emitScatter } from "./scatter.ts";
import { nest, Script } from "./script.ts";
import { emitBroadcast, emitElementwise, emitIota, emitPermute, emitReduce, emitSlice } from "./tiles.ts";

interface Context {
  readonly script: Script;
  readonly memory: MemoryEmitter;
}

export function compileProgram(program: block.ProgramOp): (args: readonly Argument[], onAccepted?: () => void) => void {
  const script = new Script();
  const context = { script, memory: new MemoryEmitter(script) };
  for (const [position, argument] of program.body.arguments.entries()) {
    script.line(`const ${script.name(argument)} = args[${position}];`);
    if (argument.type instanceof block.TensorType) context.memory.declareTensor(argument);
  }
  // A call that is refused must have changed nothing, so every check comes before the first grid.
  const grids = program.findAll(block.Grid);
  for (const op of program.body.operations) if (!op.is(block.Grid)) emit(op, context);
  for (const grid of grids) checkPoints(grid, script);
  script.line("onAccepted?.();");
  for (const grid of grids) emitGrid(grid, context);
  return script.finish();
}

type Emitter<Op> = (op: Op, context: Context) => void;
type Rule = readonly [AnyOpDefinition, Emitter<Operation>];

const rule = <Op extends Operation>(definition: OpDefinition<never, Op>, emitter: Emitter<Op>): Rule => [
  definition,
  (op, context) => emitter(op as Op, context),
];

const define = (script: Script, value: Value, expression: string): void =>
  script.line(`const ${script.name(value)} = ${expression};`);

const emitters = new Map([
  rule(arith.Constant, ({ value, result }, { script }) => define(script, result, javascriptLiteral(value))),
  rule(arith.Splat, ({ scalar, result }, { script }) =>
    script.line(`${script.name(result)}.fill(${script.name(scalar)});`),
  ),
  rule(flow.For, emitFor),
  rule(flow.If, emitIf),
  rule(block.Require, emitRequire),
  rule(block.Print, (op, { script }) => emitMessage(script, op)),
  rule(block.Assert, (op, { script }) => emitMessage(script, op)),
  rule(block.Check, (op, { script }) => emitCheck(script, op)),
  rule(block.Stride, ({ tensor, axis, result }, { script }) =>
    define(script, result, `${script.name(tensor)}.strides[${axis}]`),
  ),
  rule(block.Allocate, ({ result }, { memory }) => memory.allocate(result)),
  rule(block.Window, (op, { memory }) => memory.window(op)),
  rule(block.Load, ({ window, fill, result }, { script, memory }) => {
    if (block.isTile(result)) memory.load(window, fill, script.name(result));
    else define(script, result, memory.load(window, fill));
  }),
  rule(block.Store, ({ value, window, adds }, { script, memory }) => memory.store(script.name(value), window, adds)),
  rule(block.Copy, ({ source, target, fill }, { memory }) => memory.store(memory.load(source, fill), target)),
  rule(block.Gather, (op, { script, memory }) => (op.flat ? emitPointerLoad(script, op) : memory.gather(op))),
  rule(block.Scatter, (op, { script }) => emitScatter(script, op)),
  rule(block.Atomic, (op, { script }) => emitScatter(script, op)),
  rule(block.Fold, emitCombining),
  rule(block.Scan, emitCombining),
  rule(block.Reshape, ({ source, result }, { script }) => script.assign(result, script.name(source))),
  rule(block.Iota, (op, { script }) => emitIota(script, op)),
  rule(block.Broadcast, (op, { script }) => emitBroadcast(script, op)),
  rule(block.Permute, (op, { script }) => emitPermute(script, op)),
  rule(block.Slice, (op, { script }) => emitSlice(script, op)),
  rule(block.Reduce, (op, { script }) => emitReduce(script, op)),
  rule(block.Item, ({ source, result }, { script }) => define(script, result, `${script.name(source)}[0]`)),
  rule(block.ConvertLayout, ({ source, result }, { script }) => script.assign(result, script.name(source))),
  rule(block.Assembly, ({ meaning, result }, { script }) => script.assign(result, script.name(meaning))),
  rule(block.Scaled, ({ meaning, result }, { script }) => script.assign(result, script.name(meaning))),
  rule(block.Sparse, ({ meaning, result }, { script }) => script.assign(result, script.name(meaning))),
  rule(block.Dot, emitDot),
  rule(block.Barriers, ({ count, arrivals, result }, { script }) =>
    define(script, result, `Array.from({ length: ${count} }, () => new ${script.import(PhaseBarrier)}(${arrivals}))`),
  ),
  rule(block.BarrierAt, ({ barriers, number, result }, { script }) => {
    const all = script.name(barriers);
    define(script, result, `${all}.at(Number(${script.name(number)}) % ${all}.length)`);
  }),
  rule(block.Arrive, ({ barrier }, { script }) => script.line(`${script.name(barrier)}.arrive();`)),
  rule(block.WaitForPhase, ({ barrier, phase, location }, { script }) =>
    script.line(
      `yield { barrier: ${script.name(barrier)}, phase: Number(${script.name(phase)}), location: ${script.import(location)} };`,
    ),
  ),
  // A product here has ended when it returns.
  rule(block.AwaitProducts, () => {}),
]);

function emit(op: Operation, context: Context): void {
  const emitter = emitters.get(op.definition);
  if (emitter) emitter(op, context);
  else if (op.definition.elementwise) emitElementwise(context.script, op);
  else {
    throw new Refusal(`the cpu device cannot run ${op.name}`, {
      location: op.location,
      notes: ["it runs the block level, as that is before any pass"],
    });
  }
}

/** Runs a region, and leaves what it yields in `results`. */
function emitRegion(region: Region, results: readonly Value[], context: Context): void {
  for (const op of region.operations) {
    if (op.is(flow.Yield)) assignAll(context.script, results, op.values);
    else emit(op, context);
  }
}

function declareAll(script: Script, values: readonly Value[]): void {
  for (const value of values) if (!block.isTile(value)) script.line(`let ${script.name(value)};`);
}

function assignAll(script: Script, targets: readonly Value[], sources: readonly Value[]): void {
  for (const [at, target] of targets.entries()) script.assign(target, script.name(sources[at]));
}

/** Carried values wait in the results between iterations, so a body may yield its own arguments in any order. */
function emitFor(loop: flow.ForOp, context: Context): void {
  const { lower, upper, step, initial, guarded, body, results } = loop;
  const { script } = context;
  const [counter, ...carried] = body.arguments;
  const [i, from, to, by] = [counter, lower, upper, step].map((value) => script.name(value));
  declareAll(script, [...results, ...carried]);
  assignAll(script, results, initial);
  const guard = guarded ? `${script.name(results[0])} && ` : "";
  script.line(`for (let ${i} = ${from}; ${guard}${i} < ${to}; ${i} += ${by}) {`);
  assignAll(script, carried, results);
  emitRegion(body, results, context);
  if (guarded && loop.enclosing(block.Role)) script.line("yield;");
  script.line("}");
}

function emitIf({ condition, whenTrue, whenFalse, results }: flow.IfOp, context: Context): void {
  const { script } = context;
  declareAll(script, results);
  script.line(`if (${script.name(condition)}) {`);
  emitRegion(whenTrue, results, context);
  script.line("} else {");
  emitRegion(whenFalse, results, context);
  script.line("}");
}

/** From the first element of each row to its last. A fold keeps writing its one element, and so ends with the total. */
function emitCombining(op: block.FoldOp | block.ScanOp, context: Context): void {
  const { script } = context;
  const { sources, axis, combiner, results } = op;
  const { shape } = block.tileType(sources[0]);
  const [outer, length, inner] = [product(shape.slice(0, axis)), shape[axis], product(shape.slice(axis + 1))];
  const [left, right] = [combiner.arguments.slice(0, sources.length), combiner.arguments.slice(sources.length)];
  const from = `(i0 * ${length} + i2) * ${inner} + i1`;
  const to = op.is(block.Scan) ? from : `i0 * ${inner} + i1`;
  declareAll(script, combiner.arguments);
  script.line(
    nest(
      [outer, inner, length].map((extent) => [0, extent]),
      "{",
    ),
  );
  for (const [at, source] of sources.entries()) script.assign(right[at], `${script.name(source)}[${from}]`);
  script.line("if (i2 > 0) {");
  for (const step of combiner.operations.slice(0, -1)) emit(step, context);
  const combined = combiner.terminator.operands.map((value) => script.let(script.name(value)));
  for (const [at, name] of combined.entries()) script.assign(right[at], name);
  script.line("}");
  assignAll(script, left, right);
  for (const [at, result] of results.entries())
    script.line(`${script.name(result)}[${to}] = ${script.name(left[at])};`);
  script.line("}");
}

function refuseUnless(script: Script, condition: string, reason: string, { location }: Operation): void {
  script.line(`if (!(${condition})) throw ${script.import(() => new Refusal(reason, { location }))}();`);
}

function emitRequire(op: OpOf<typeof block.Require>, { script }: Context): void {
  refuseUnless(script, script.name(op.condition), op.message, op);
}

const pointsOf = ({ extents }: block.GridOp, script: Script): string =>
  ["1", ...extents.map((extent) => `Math.max(${script.name(extent)}, 0)`)].join(" * ");

function checkPoints(grid: block.GridOp, script: Script): void {
  refuseUnless(
    script,
    `${pointsOf(grid, script)} <= ${sizeLimit}`,
    `this grid has more than ${sizeLimit} points`,
    grid,
  );
}

function emitGrid(grid: block.GridOp, context: Context): void {
  const { script } = context;
  script.line(`if (${pointsOf(grid, script)} > 0)`);
  for (const [axis, extent] of grid.extents.entries()) {
    const point = script.name(grid.body.arguments[axis]);
    script.line(`for (let ${point} = 0; ${point} < ${script.name(extent)}; ${point}++)`);
  }
  script.line("{");
  const roles = grid.findAll(block.Role);
  const teams = roles.length > 0 || grid.findAll(block.Barriers).length === 0 ? roles : [grid];
  if (teams[0] !== grid) for (const op of grid.body.operations) if (!op.is(block.Role)) emit(op, context);
  if (teams.length > 0) emitTeams(teams, context);
  script.line("}");
}

function emitTeams(teams: readonly block.TeamOp[], context: Context): void {
  const { script } = context;
  script.line(`${script.import(runSideBySide)}([`);
  for (const { body } of teams) {
    script.line("(function* () {");
    emitRegion(body, [], context);
    script.line("})(),");
  }
  script.line("]);");
}

function emitDot({ a, b, accumulator, precision, result }: block.DotOp, { script, memory }: Context): void {
  const { element, shape } = block.matrixType(a);
  const multiply = multiplier(element, shape[0], block.tileType(result).shape[1], shape[1], precision);
  const [left, right] = [a, b].map((factor) => (block.isTile(factor) ? script.name(factor) : memory.load(factor)));
  script.line(`${script.import(multiply)}(${script.name(result)}, ${left}, ${right}, ${script.name(accumulator)});`);
}
