/**
 * Which tiles lie in memory. Any other is computed an element at a time, inside the loop of the op that needs it: its *sink*.
 * A tile that follows from positions alone, as offsets and masks do, is computed again by each of its sinks.
 */
import { arith, elementOf, isFloat, type Operation, type Value } from "@core/ir";
import { block } from "@dialect/gpu-layout";

/** These bound how much code a sink repeats, and how deep the emitter recurses. */
const [mostRepeated, longestChain] = [160, 48];

export const isView = (op: Operation): boolean =>
  op.is(block.Broadcast) || op.is(block.Permute) || op.is(block.Slice) || op.is(block.ConvertLayout);

/** Whether an op takes and gives only integers and bools. */
export const isIntegral = (op: Operation): boolean =>
  [op.result, ...op.operands].every(({ type }) => !isFloat(elementOf(type)));

const isTileArithmetic = (op: Operation): boolean => op.definition.elementwise === true && block.isTile(op.result);

export class Fusion {
  /** For each tile that follows from positions alone, the arithmetic behind it. */
  readonly #cones = new Map<Value, ReadonlySet<Operation>>();
  readonly #stored = new Set<Value>();

  constructor(grid: Operation) {
    const { nested } = grid;
    for (const op of nested) this.#findCone(op);
    const fused = new Map<Operation, { readonly sink: Operation; readonly depth: number }>();
    for (const op of nested.filter((each) => isTileArithmetic(each) && !this.#cones.has(each.result)).reverse()) {
      const [first, ...others] = [...op.result.users].map((user) => fused.get(user) ?? { sink: user, depth: 0 });
      const depth = Math.max(first?.depth ?? 0, ...others.map((other) => other.depth)) + 1;
      const isAlone = first && others.every(({ sink }) => sink === first.sink) && first.sink.region === op.region;
      if (isAlone && !isView(first.sink) && depth <= longestChain) fused.set(op, { sink: first.sink, depth });
      else this.#stored.add(op.result);
    }
  }

  /** Whether the result of arithmetic is stored where it is defined. */
  isStored(value: Value): boolean {
    return this.#stored.has(value);
  }

  coneOf(value: Value): ReadonlySet<Operation> | undefined {
    return this.#cones.get(value);
  }

  #findCone(op: Operation): void {
    if (op.is(arith.Splat) || op.is(block.Iota)) this.#cones.set(op.result, new Set());
    if (!isView(op) && !(isTileArithmetic(op) && isIntegral(op))) return;
    const cones = op.operands.map((operand) => this.#cones.get(operand));
    if (!cones.every((cone) => cone !== undefined)) return;
    const cone = new Set([op, ...cones.flatMap((each) => [...each])]);
    if (cone.size <= mostRepeated) this.#cones.set(op.result, cone);
  }
}
