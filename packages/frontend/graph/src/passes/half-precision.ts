/**
 * Rounds f32 to 16 bits where that buys speed: by the option `fp16` or `bf16`, and in the nodes that a file gives such a type.
 * Arithmetic stays f32, since it costs nothing in a kernel that waits for memory. What is rounded is the factors of products,
 * and the activations that pass between kernels.
 *
 * f16 has a short range. A value that is likely to leave it, such as a square, is not rounded, and nor is its fellow factor. Every
 * other rounding to f16 is checked as the model runs.
 */
import {
  arith,
  arithmetic,
  Builder,
  bf16,
  type DType,
  elementOf,
  eliminateDeadCode,
  f16,
  f32,
  type Operation,
  type Value,
} from "@core/ir";
import { fixedValues } from "../analysis/fixed.ts";
import { activationScale, extremeValues, isExactIn } from "../analysis/magnitude.ts";
import { beforeQuantising, isIntegerProduct } from "../analysis/quantised.ts";
import { productsBehind } from "../analysis/scores.ts";
import { productsOf } from "../analysis/step-products.ts";
import {
  Attend,
  checkedHalf,
  factorsOf,
  type GraphOp,
  isProduct,
  Matmul,
  Recur,
  type RecurOp,
  standsAlone,
  View,
} from "../dialect/ops.ts";
import { Origin, originOf } from "../dialect/origin.ts";
import { Step } from "../dialect/step.ts";
import { beforeReshapes, beforeViews, coversSource, mapOf, viewOf } from "../dialect/views.ts";
import { findGroups } from "../fusion/groups.ts";
import { decodesWeights } from "../fusion/memory-views.ts";
import { simplify } from "./simplify.ts";

/** A user's kernel or a recurrence takes the types that it declares, and a product that has kept its f32 factors reads them from memory. */
const isTakenWide = (value: Value): boolean =>
  [...value.users].some(
    (user) =>
      standsAlone(user) ||
      (isProduct(user) && factorsOf(user).includes(value)) ||
      (user.is(View) && isTakenWide(user.result)),
  );

class Rounding {
  readonly #graph: GraphOp;
  readonly #fixed: ReadonlySet<Value>;
  readonly #extreme: ReadonlySet<Value>;
  readonly #option: DType | undefined;
  readonly #halves = new Map<string, Value>();

  constructor(graph: GraphOp, option: DType | undefined) {
    this.#graph = graph;
    this.#fixed = fixedValues(graph);
    this.#extreme = extremeValues(graph);
    this.#option = option;
  }

  get halves(): Value[] {
    return [...this.#halves.values()];
  }

  /** Rounds the factors of products that share a kernel, all or none, and gives what those were views of. */
  roundFactors(products: readonly Operation[]): Value[] {
    const factors = products.flatMap(factorsOf);
    const dtype = this.#typeFor(products[0], factors);
    const [first] = products;
    // A weight is worth computing exactly.
    if (!dtype || this.#fixed.has(first.result)) return [];
    if (first.is(Matmul) && decodesWeights(first)) {
      first.update({ precision: "half" });
      return [];
    }
    for (const product of products)
      for (const factor of factorsOf(product)) product.replaceOperand(factor, this.#halfOf(factor, dtype));
    return factors.map(beforeViews);
  }

  /** Rounds the factors of the products in a recurrence's step. Nothing there is checked, so the state is, before the first step. */
  roundStep(op: RecurOp): void {
    const dtype = op.bounded && this.#typeFor(op, [op.initial]);
    if (!dtype) return;
    const step = new Step(op.step.graph.clone());
    const { body } = step.graph;
    for (const { array, sums, vector } of productsOf(step)) {
      const at = array.position - body.arguments.length + op.operands.length;
      if (this.#typeFor(op, [op.operands[at]])) {
        op.setOperand(at, this.#halfOf(op.operands[at], dtype));
        const users = new Set(array.users);
        array.type = op.operands[at].type;
        array.replaceUsesWith(arithmetic(Builder.atStart(body)).cast(array, f32), (user) => users.has(user));
      }
      if (elementOf(array.type) !== dtype) continue;
      const terms = beforeReshapes(sums.source).producer as Operation;
      const { cast } = arithmetic(Builder.before(terms));
      terms.setOperand(1, cast(cast(vector, dtype), f32));
    }
    op.setOperand(0, arithmetic(Builder.before(op)).cast(this.#halfOf(op.initial, dtype), f32));
    op.update({ step });
  }

  losesNothing(value: Value): boolean {
    const dtype = value.producer && this.#typeFor(value.producer, [value]);
    return dtype !== undefined && isExactIn(dtype, value);
  }

  /** Has all who read a computed value read its rounded one, so that only that is stored. */
  storeAsHalf(value: Value): void {
    const { producer } = value;
    if (!producer?.parentRegion || standsAlone(producer) || this.#fixed.has(value) || isTakenWide(value)) return;
    const dtype = this.#typeFor(producer, [value]);
    if (!dtype || this.#graph.body.terminator.operands.some((output) => beforeViews(output) === value)) return;
    const half = this.#halfOf(value, dtype);
    const widened = arithmetic(Builder.afterDefinition(half)).cast(half, f32);
    value.replaceUsesWith(widened, (user) => !(user.is(arith.Cast) && user.to === dtype));
  }

  /** The type to which these values of an op may be rounded, if there is one. */
  #typeFor(op: Operation, values: readonly Value[]): DType | undefined {
    const dtype = this.#option === bf16 ? bf16 : (originOf(op)?.half ?? this.#option);
    const fits = (value: Value): boolean =>
      elementOf(value.type) === f32 && !(dtype === f16 && this.#extreme.has(value));
    return values.every(fits) ? dtype : undefined;
  }

  #halfOf(value: Value, dtype: DType): Value {
    const key = `${value.id} ${dtype.name}`;
    const half = this.#halves.get(key) ?? this.#round(value, dtype);
    this.#halves.set(key, half);
    return half;
  }

  #round(value: Value, dtype: DType): Value {
    const builder = Builder.afterDefinition(value);
    // Rounded before its views, a value keeps them free. But the rest of an input may be anything, and is left alone.
    const view = value.definedBy(View);
    if (view && (view.source.producer || coversSource(view)))
      return viewOf(builder, this.#halfOf(view.source, dtype), mapOf(view));
    const narrow = value.definedBy(arith.Cast)?.source;
    if (narrow && elementOf(narrow.type) === dtype) return narrow;
    const { producer, position } = beforeViews(value);
    if (!producer) builder.location = new Origin(`the input ${JSON.stringify(this.#graph.inputs[position])}`);
    const source = arithmetic(builder).cast(value, dtype);
    const half = dtype === f16 && !isExactIn(f16, value) ? checkedHalf(builder, source) : source;
    // Where the model rounds the value itself, as for an output, one copy serves both.
    for (const user of [...value.users])
      if (user.is(arith.Cast) && user.to === dtype && user.result !== source) user.result.replaceUsesWith(half);
    return half;
  }
}

/** What the codes of integer products are made from, where something else reads it too, as the search for its range does. */
const quantisedDynamically = ({ body }: GraphOp): Value[] =>
  body.operations
    .filter(isIntegerProduct)
    .flatMap(factorsOf)
    .flatMap((codes) => beforeQuantising(codes) ?? [])
    .filter((value) => !value.hasOneUse || !beforeViews(value).hasOneUse)
    .map(beforeViews);

export function useHalfPrecision(graph: GraphOp, option: DType | undefined): void {
  const { operations } = graph.body;
  if (!option && !operations.some((op) => originOf(op)?.half)) return;
  const attentions = operations.filter((op) => op.is(Attend)).map((op) => [op, ...productsBehind(op.scores, op)]);
  const attending = new Set<Operation>(attentions.flat());
  const others = operations.filter((op) => isProduct(op) && !attending.has(op)).map((product) => [product]);
  const first = new Rounding(graph, option);
  const sources = [...attentions, ...others].flatMap((products) => first.roundFactors(products));
  for (const op of operations) if (op.is(Recur)) first.roundStep(op);
  eliminateDeadCode(graph);
  for (const source of new Set([...sources, ...quantisedDynamically(graph)])) first.storeAsHalf(source);
  simplify(graph);
  const [rest, isActivation] = [new Rounding(graph, option), activationScale(first.halves)];
  const stored = new Set(findGroups(graph).map(({ root }) => beforeViews(root)));
  const wide = [...stored].filter((value) => elementOf(value.type) === f32);
  for (const value of wide.filter(isActivation)) rest.storeAsHalf(value);
  // Last, since what is chosen among rounded values is exact.
  for (const value of wide.filter((each) => !isActivation(each) && rest.losesNothing(each))) rest.storeAsHalf(value);
}
