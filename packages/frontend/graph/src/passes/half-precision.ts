/**
 * The `fp16` option. Arithmetic stays f32, since it costs nothing in a kernel that waits for memory. What is rounded to f16 is
 * the factors of products, and what passes between kernels unless it may be out of f16's range, as a mask or a square may.
 */
import { arithmetic, Builder, elementOf, f16, f32, type Value } from "@core/ir";
import { Call, type GraphOp, View } from "../dialect/ops.ts";
import { beforeViews, mapOf, viewOf } from "../dialect/views.ts";
import { findGroups } from "../fusion/groups.ts";
import { factorsOf, isProduct } from "../fusion/memory-views.ts";
import { fixedValues } from "./fixed.ts";
import { moderation } from "./magnitude.ts";
import { simplify } from "./simplify.ts";

/** A user's kernel takes the types that it declares. */
const isCalledWith = ({ users }: Value): boolean =>
  [...users].some((user) => user.is(Call) || (user.is(View) && isCalledWith(user.result)));

class Rounding {
  readonly #graph: GraphOp;
  readonly #fixed: ReadonlySet<Value>;
  readonly #halves = new Map<Value, Value>();

  constructor(graph: GraphOp) {
    this.#graph = graph;
    this.#fixed = fixedValues(graph);
  }

  /** The value in f16. It is rounded before any views, which then stay free. */
  halfOf(value: Value): Value {
    const builder = Builder.afterDefinition(value);
    const view = value.definedBy(View);
    const half =
      this.#halves.get(value) ??
      (view ? viewOf(builder, this.halfOf(view.source), mapOf(view)) : arithmetic(builder).cast(value, f16));
    this.#halves.set(value, half);
    return half;
  }

  /** Has all who read a computed value read its rounded one, so that only that is stored. */
  storeAsHalf(value: Value): void {
    const isGiven = !value.producer || value.producer.is(Call) || this.#fixed.has(value) || isCalledWith(value);
    if (isGiven || this.#graph.body.terminator.operands.some((output) => beforeViews(output) === value)) return;
    const half = this.halfOf(value);
    const widened = arithmetic(Builder.afterDefinition(half)).cast(half, f32);
    value.replaceUsesWith(widened, (user) => user !== half.producer);
  }
}

export function useHalfPrecision(graph: GraphOp): void {
  const factors = new Rounding(graph);
  const sources = new Set<Value>();
  const fixed = fixedValues(graph);
  // A weight is worth computing exactly.
  for (const product of graph.body.operations.filter((op) => isProduct(op) && !fixed.has(op.result))) {
    for (const factor of factorsOf(product).filter(({ type }) => elementOf(type) === f32)) {
      product.replaceOperand(factor, factors.halfOf(factor));
      sources.add(beforeViews(factor));
    }
  }
  for (const source of sources) factors.storeAsHalf(source);
  simplify(graph);
  const [rest, isModerate] = [new Rounding(graph), moderation({ allowsInfinity: true })];
  const stored = findGroups(graph).map(({ root }) => beforeViews(root));
  for (const value of new Set(stored.filter((root) => elementOf(root.type) === f32 && isModerate(root))))
    rest.storeAsHalf(value);
}
