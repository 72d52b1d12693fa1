/** Grids, loops, branches and requirements. */
import { arithmetic, bool, callerLocation, flow, index, onBehalfOf, type Region, refuse, type Value } from "@core/ir";
import { Grid, Require, requestedStages } from "@dialect/gpu-layout/block";
import * as z from "zod";
import { callUsers } from "../calls/entry-points.ts";
import { latest } from "../logic/index.ts";
import { termOf } from "../values/arithmetic.ts";
import { indexValue } from "../values/coordinate.ts";
import { checkPredicate } from "../values/elementwise.ts";
import { checkOptions, option } from "../values/options.ts";
import { formatShape, shapeOf } from "../values/shapes.ts";
import { currentTrace, here } from "../values/trace.ts";
import { type Index, indexOf, Tile, Traced } from "../values/traced.ts";
import { type TracedLoop, tracedLoop } from "./loop.ts";

/** One loop variable for each extent. */
export type VariablesFor<Extents extends readonly unknown[]> = { -readonly [Axis in keyof Extents]: Tile };

export interface GridOptions {
  /** The warps that compute, 4 by default. The compiler may add others that copy. */
  readonly warps?: number;
  /** Launches only as many blocks as the card holds at once, each of which loops over points. */
  readonly persistent?: boolean;
  /** How many blocks share each point, splitting its tiles among them. */
  readonly cluster?: 1 | 2 | 4 | 8;
}

const gridOptions = z.strictObject({
  warps: z.int().min(1).max(32).default(4),
  persistent: option.flag,
  cluster: z.literal([1, 2, 4, 8]).optional(),
});

/** One launch. The body runs once for each point, in any order and side by side. */
export function grid<const Extents extends readonly Index[]>(
  extents: Extents,
  options: GridOptions = {},
): Iterable<VariablesFor<Extents>> {
  if (!Array.isArray(extents)) refuse("a grid takes a list of extents", "write for (const [i] of T.grid([count]))");
  const fields = { extents: extents.map(indexOf), ...checkOptions(gridOptions, options, "a grid") };
  return tracedLoop({
    kind: "grid",
    create() {
      if (currentTrace().scope.kind !== "kernel") refuse("grids do not nest", "within a block, loop with T.serial");
      return here().create(Grid, fields).body;
    },
    begin: (body) =>
      extents.map((_, axis) => new Tile(body.addArgument(index, `block${axis}`))) as VariablesFor<Extents>,
  });
}

/** A count, or the first value and the limit, which is not reached. */
export type Range = Index | readonly [start: Index, end: Index];

export interface SerialOptions {
  /** A negative one counts down to just above the end. One that is 0 at run time gives no iteration. */
  readonly step?: Index;
  /** How many copies of the body the generated loop holds. */
  readonly unroll?: number;
}

const serialOptions = z.strictObject({
  step: z
    .custom<Index>(
      (step) => step instanceof Traced || (Number.isSafeInteger(step) && step !== 0),
      "it must be a whole number other than 0, or a traced one",
    )
    .default(1),
  unroll: option.count,
});

function countedLoop(
  range: Range,
  { step, unroll }: z.output<typeof serialOptions>,
  annotate?: (loop: flow.ForOp) => void,
): Iterable<Tile> {
  const bounds = range instanceof Traced || !Array.isArray(range) ? [0, range as Index] : range;
  if (bounds.length !== 2) refuse("a loop takes a count, or [start, end]");
  if (typeof step === "number" && step < 0 && bounds !== range)
    refuse("a loop that counts down takes [start, end]", "for n − 1 down to 0, write [n.sub(1), -1]");
  const [start, end] = bounds.map(indexOf);
  // The IR's loops rise by a known step. Any other counts its iterations, and computes its variable from that.
  const stride = typeof step === "number" && step > 0 ? undefined : indexOf(step);
  const { ceilDiv, sub } = arithmetic(here());
  const counting = stride
    ? { lower: indexValue(0), upper: ceilDiv(sub(end, start), stride), step: indexValue(1) }
    : { lower: start, upper: end, step: indexOf(step) };
  const fields = { ...counting, initial: [], unroll };
  return tracedLoop({
    kind: "loop",
    create() {
      const loop = here().create(flow.For, fields);
      annotate?.(loop);
      return loop.body;
    },
    begin(body) {
      const [counter, { add, mul }] = [body.addArgument(index, "i"), arithmetic(here())];
      return new Tile(stride ? add(start, mul(counter, stride)) : counter);
    },
    end: () => here().create(flow.Yield, { values: [] }),
  });
}

/** A loop whose iterations run in order. */
export function serial(range: Range, options: SerialOptions = {}): Iterable<Tile> {
  return countedLoop(range, checkOptions(serialOptions, options, "a loop"));
}

export interface PipelinedOptions extends SerialOptions {
  /** How many iterations' copies are in flight. Left out, it is the most that fit. */
  readonly stages?: number;
}

const pipelinedOptions = serialOptions.extend({ stages: option.count });

/** Means what a serial loop does, but its copies to shared memory run ahead of the iterations that use them. */
export function pipelined(range: Range, options: PipelinedOptions = {}): Iterable<Tile> {
  const { stages, ...counting } = checkOptions(pipelinedOptions, options, "a pipelined loop");
  return countedLoop(range, counting, (loop) => requestedStages.set(loop, stages ?? "most"));
}

function conditionOf(condition: Traced): Value {
  const value = checkPredicate(termOf(condition));
  if (shapeOf(value).length === 0) return value;
  return refuse(
    `this takes one bool, not a tile of shape ${formatShape(shapeOf(value))}`,
    "to choose element by element, write condition.select(a, b)",
  );
}

/** Traces a while loop's condition once more, where the trace now stands. */
function retrace(condition: () => Traced): Value {
  const traced: unknown = callUsers("the condition of T.while", condition);
  if (traced instanceof Traced) return conditionOf(traced);
  return refuse(
    `the condition of T.while must give a traced bool, not ${typeof traced === "boolean" ? "a JavaScript one" : typeof traced}`,
    "return a comparison, as in T.while(() => count.lt(limit))",
  );
}

function guardedLoop(condition: () => Traced): TracedLoop<Tile> {
  // The first test stands outside both passes over the body, since it may have effects.
  const initial = [retrace(condition)];
  const [lower, upper, step] = [0, flow.endless, 1].map((bound) => indexValue(bound));
  return tracedLoop({
    kind: "loop",
    create: () => here().create(flow.For, { lower, upper, step, initial, guarded: true }).body,
    begin(body) {
      const counter = body.addArgument(index, "i");
      body.addArgument(bool, "running");
      return new Tile(counter);
    },
    end() {
      const next = retrace(condition);
      if (next.region !== currentTrace().scope.region) {
        refuse(
          "this condition was computed before the loop, and so never changes",
          "compute it in the function, from fragments or memory: T.while(() => count.lt(limit))",
        );
      }
      here().create(flow.Yield, { values: [next] });
    },
  });
}

/** A loop that runs while `condition` holds, which is tested before each iteration. Its variable counts from 0. */
export function whileLoop(condition: () => Traced): Iterable<Tile> {
  if (typeof condition !== "function")
    refuse("T.while takes a function, to test before each iteration", "write T.while(() => count.lt(limit))");
  const location = callerLocation();
  let started: TracedLoop<Tile> | undefined;
  const loop: TracedLoop<Tile> = {
    get [latest](): Tile | undefined {
      return started?.[latest];
    },
    [Symbol.iterator](): Iterator<Tile> {
      started = onBehalfOf(location, () => guardedLoop(condition));
      return started[Symbol.iterator]();
    },
  };
  return loop;
}

/** Results leave a branch through fragments. */
export function branch(condition: Traced | boolean, whenTrue: () => void, whenFalse: () => void = () => {}): void {
  const runArm = (body: () => unknown): void => {
    if (typeof body !== "function") refuse("each arm of T.if is a function", "write T.if(condition, () => { … })");
    const result = callUsers("an arm of T.if", body);
    // An arrow function that is one atomic gives its old values without meaning to.
    if (result instanceof Traced && !(result instanceof Tile && result.mayGoUnused))
      refuse("T.if gives no value", "write condition.select(a, b), or set a fragment in each arm");
  };
  const fill = (region: Region, body: () => void): void =>
    currentTrace().within({ region, kind: "branch" }, () => {
      runArm(body);
      here().create(flow.Yield, { values: [] });
    });
  if (typeof condition === "boolean") {
    runArm(condition ? whenTrue : whenFalse);
    return;
  }
  const op = here().create(flow.If, { condition: conditionOf(condition) });
  fill(op.whenTrue, whenTrue);
  fill(op.whenFalse, whenFalse);
}

/** Refuses any call for which `condition` is false, before it launches anything. The compiler relies on it. */
export function requirement(condition: Traced | boolean, reason?: string): void {
  const { program, scope } = currentTrace();
  const message = reason ?? `the arguments do not meet this requirement of ${program.symbol}`;
  if (typeof message !== "string") refuse("a requirement's message is a string");
  if (condition === false) refuse(message);
  if (condition === true) return;
  if (scope.kind !== "kernel") refuse("T.require is checked before the launch", "move it in front of the grid");
  here().create(Require, { condition: conditionOf(condition), message });
}
