/** What a scalar is computed from, and what a kernel writes. */

import {
  counterOf,
  effectsOf,
  flow,
  guardOf,
  type IntegerFacts,
  isPure,
  linearForm,
  type Operation,
  type Value,
} from "@core/ir";
import { extentsInBase, type WindowOp } from "../ir/block/memory.ts";
import { describeTensor } from "../ir/block/program.ts";
import { isTile, TensorType, tileType } from "../ir/block/types.ts";
import { kernelOf } from "../ir/kernels.ts";
import { Rank } from "../ir/schedule/ops.ts";
import { accessesOf } from "./shared-memory.ts";

/** What decides how often a loop runs, or which way a branch goes. */
export function controlOf(op: Operation): readonly Value[] {
  if (!op.is(flow.For)) return op.is(flow.If) ? [op.condition] : [];
  const guard = guardOf(op);
  return [op.lower, op.upper, op.step, ...(guard ? [guard.initial, guard.yielded] : [])];
}

/** The loops and branches between `op` and `outer`, from the inside out. */
export function controlAround(op: Operation, outer: Operation): Operation[] {
  return op.parent && op.parent !== outer ? [op.parent, ...controlAround(op.parent, outer)] : [];
}

/** What a result of `op`, or an argument of one of its regions, is directly computed from. */
function inputsOf(value: Value, op: Operation): readonly Value[] {
  const yields = op.regions.flatMap(({ last }) => (last?.definition.terminator ? [last.operands] : []));
  // Only control flow keeps its values apart. Any result of another op, such as a fold, may depend on all that it reads.
  if (!op.is(flow.For) && !op.is(flow.If)) return [...op.operands, ...yields.flat()];
  const position = value.producer ? value.position : value.position - 1;
  if (position < 0) return controlOf(op);
  const initial = op.is(flow.For) ? [op.initial[position]] : [];
  return [...controlOf(op), ...initial, ...yields.map((operands) => operands[position])];
}

/** `roots`, and every value inside `scope` that they depend on, through operands and through control flow. */
export function backwardSlice(roots: readonly Value[], scope: Operation): Set<Value> {
  const slice = new Set(roots);
  for (const value of slice) {
    const op = value.producer ?? value.region.owner;
    if (op.isInside(scope)) for (const input of inputsOf(value, op)) slice.add(input);
  }
  return slice;
}

/** All that decides whether `op` runs, and where `window` then is. */
export const inputsOfAccess = (op: Operation, window: Value, kernel: Operation): Set<Value> =>
  backwardSlice([window, ...controlAround(op, kernel).flatMap(controlOf)], kernel);

export const buffersWrittenBy = (op: Operation): Set<Value | undefined> =>
  new Set(effectsOf(op).flatMap(({ kind, buffer }) => (kind === "write" ? [buffer] : [])));

/** Whether a tensor is settled, and the program writes it only after this op, in the same launch. */
const isSettledFor = (op: Operation, tensor: Value): boolean =>
  describeTensor(tensor).isSettled &&
  accessesOf(tensor).every((access) => {
    const writer = buffersWrittenBy(access).has(tensor) && access.ancestorIn(op.region);
    return writer === false || (writer !== undefined && op.precedes(writer));
  });

/** Whether an op of a launch's own body touches a tensor that the launch before may still use. */
export const dependsOnPriorLaunch = (op: Operation): boolean =>
  effectsOf(op).some(({ buffer }) => !buffer || (buffer.type instanceof TensorType && !isSettledFor(op, buffer)));

/** Every thread has a copy of a tile of one element, as of a scalar. */
export const isHeldByAll = (value: Value): boolean =>
  !isTile(value) || tileType(value).shape.every((extent) => extent === 1);

/** Whether the op that defines a value would give the same at another time. */
export function isRepeatable(value: Value, written: ReadonlySet<Value | undefined>): boolean {
  const op = value.producer;
  if (!op || op.regions.length > 0 || isPure(op)) return true;
  return effectsOf(op).every(({ kind, buffer }) => kind === "read" && !written.has(buffer));
}

/** Whether each iteration of the loop puts the window where no other does, in any block of the cluster. */
export function movesOn(window: WindowOp, loop: flow.ForOp, facts: IntegerFacts): boolean {
  const counter = counterOf(loop);
  /** How far apart a value may lie in two blocks. */
  const spreadOf = (term: Value): number =>
    [...backwardSlice([term], kernelOf(loop))].some((input) => input.definedBy(Rank))
      ? facts.of(term).greatest - facts.of(term).least
      : 0;
  return window.origin.some((at, axis) => {
    const { terms } = linearForm(at, facts);
    const isSteady = [...terms.keys()].every((term) => term === counter || !term.isDefinedInside(loop));
    const extent = [...terms].reduce(
      (total, [term, scale]) => total + Math.abs(scale) * spreadOf(term),
      extentsInBase(window)[axis],
    );
    return isSteady && Math.abs(terms.get(counter) ?? 0) * facts.of(loop.step).least >= extent;
  });
}
