/** The ops that tiles of indices address, a run at a time. Each run is checked against its memory, whatever has been proved of it. */
import { arith, type Operation, type OpOf, type Value } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import type { Context, Memory } from "./context.ts";
import { cellOf } from "./homes.ts";
import { denseHomeOf, eachRun, type RunLoop } from "./loops.ts";
import { applied, rounded } from "./scalars.ts";
import { fillFor, update } from "./windows.ts";

type Indexed = Operation & {
  readonly base: Value;
  readonly mask: Value;
  readonly indices: readonly Value[];
  readonly flat?: boolean;
};

interface Access {
  /** For a run whose mask is true, given its first element in memory, and the step. */
  active(loop: RunLoop, pointer: string, step: string): string;
  idle?(loop: RunLoop): string;
}

function emitIndexed(context: Context, op: Indexed, reason: string, { active, idle }: Access): void {
  const { base, mask, indices, flat } = op;
  const memory = context.memories.get(base) as Memory;
  context.writer.touch(memory.slot);
  const bounds = flat && memory.reach ? [memory.reach] : memory.sizes.map((size) => [0, size]);
  const strides = flat ? [1] : memory.strides;
  eachRun(context, block.tileType(mask).shape, [mask, ...indices], (loop) => {
    const { runs, position, length } = loop;
    const [isActive, ...along] = [mask, ...indices].map((tile) => runs.at(tile, position));
    const outside = along.flatMap(({ first, step }, axis) =>
      [`(i64)${first.text}`, `(i64)${first.text} + ${step} * (${length} - 1)`].map(
        (end) => `${end} < ${bounds[axis][0]} || ${end} >= ${bounds[axis][1]}`,
      ),
    );
    const sum = (terms: string[]): string => terms.map((term, axis) => `${term} * ${strides[axis]}`).join(" + ") || "0";
    return `if (${isActive.first.text}) {
if (${outside.join(" || ") || "0"}) ${context.writer.refusal(reason, op)}
${memory.type}* const pointer = ${memory.pointer} + (${sum(along.map(({ first }) => `(i64)${first.text}`))});
const i64 step = ${sum(along.map(({ step }) => step))};
${active(loop, "pointer", "step")}
} else { ${idle?.(loop) ?? ""} }`;
  });
}

const outsideTensor = "this reaches outside its tensor, where its mask is true";

const each = (length: string, statement: string): string => `for (i64 at = 0; at < ${length}; at++) ${statement}`;
const inVectors = (length: string, statement: string): string => `\n#pragma omp simd\n${each(length, statement)}`;

export function emitGather(context: Context, op: OpOf<typeof block.Gather>): void {
  const { dtype, type } = context.memories.get(op.base) as Memory;
  const home = context.newHome(dtype, block.tileType(op.result).shape, type);
  const reason = op.flat ? outsideTensor : "this gather reads outside its tensor or buffer, where its mask is true";
  emitIndexed(context, op, reason, {
    active: ({ position, length }, pointer, step) => `${type}* const to = &${cellOf(home, position)};
if (${step} == 1 && ${length} > 4) __builtin_memcpy(to, ${pointer}, ${length} * sizeof *to);
else if (${step} == 0) { const ${type} only = *${pointer}; ${inVectors(length, "to[at] = only;")} }
else ${each(length, `to[at] = ${pointer}[at * ${step}];`)}`,
    idle: ({ position, length }) => inVectors(length, `(&${cellOf(home, position)})[at] = ${fillFor(home, op.fill)};`),
  });
  context.homes.set(op.result, home);
}

export function emitScatter(context: Context, op: OpOf<typeof block.Scatter>): void {
  const { type } = context.memories.get(op.base) as Memory;
  const home = denseHomeOf(context, op.value, type);
  emitIndexed(context, op, outsideTensor, {
    active: ({ position, length }, pointer, step) => `const ${type}* const from = &${cellOf(home, position)};
if (${step} == 1 && ${length} > 4) __builtin_memcpy(${pointer}, from, ${length} * sizeof *from);
else ${each(length, `${pointer}[at * ${step}] = from[at];`)}`,
  });
}

const updates = { add: arith.Add, min: arith.Min, max: arith.Max, and: arith.And, or: arith.Or, xor: arith.Xor };

export function emitAtomic(context: Context, op: block.AtomicOp): void {
  const { kind, order, result } = op;
  const memory = context.memories.get(op.base) as Memory;
  const [values, expected] = [op.value, op.expected ?? op.value].map((tile) => denseHomeOf(context, tile));
  const olds = context.newHomeFor(result);
  emitIndexed(context, op, outsideTensor, {
    active({ position, length }, pointer, step) {
      const [value, wanted, old] = [values, expected, olds].map((home) => `(&${cellOf(home, position)})[at]`);
      const next = (held: string): string => {
        if (kind === "exchange") return value;
        if (kind === "compare_exchange") return `${held} == ${wanted} ? ${value} : ${held}`;
        return rounded(applied(updates[kind], memory.dtype, [held, value]), memory.dtype);
      };
      // No other thread has this shared buffer.
      if (op.base.type instanceof block.SharedType)
        return each(length, `{ ${old} = ${pointer}[at * ${step}]; ${pointer}[at * ${step}] = ${next(old)}; }`);
      return each(length, `${old} = ${update(memory, `${pointer}[at * ${step}]`, next, order === "relaxed")};`);
    },
    idle: ({ position, length }) => each(length, `(&${cellOf(olds, position)})[at] = 0;`),
  });
  context.homes.set(result, olds);
}
