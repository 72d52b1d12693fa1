/**
 * Products of one input by fixed weights become one product by the weights side by side, as for queries, keys and values. A
 * pair whose results meet again, as a gate's do, is left for fusion, which keeps both in one kernel's registers.
 */

import { arith, arithmetic, Builder, eliminateDeadCode, type Operation, type Value } from "@core/ir";
import { Concat, type GraphOp, Matmul, type MatmulOp } from "../dialect/ops.ts";
import { jointLocation } from "../dialect/origin.ts";
import { ArrayType, arrayType, sizeOfArray } from "../dialect/types.ts";
import {
  beforeReshapes,
  beforeViews,
  broadcast,
  commonRow,
  isReshape,
  permuted,
  reshaped,
  sliced,
} from "../dialect/views.ts";
import { hasTransposedRight, isGemv } from "../fusion/memory-views.ts";
import { plus, type Size, sumOf } from "../sizes/size.ts";
import { hoistFixedValues } from "./fixed-values.ts";
import { meetAgain, splitGate } from "./gates.ts";

/** The one op that uses a value, past any reshapes. */
function nextOf(value: Value): Operation | undefined {
  const [user] = value.users;
  return !value.hasOneUse ? undefined : isReshape(user) ? nextOf(user.result) : user;
}

/** Where the products' own epilogue is written: before the `first` of them. */
interface Site {
  readonly builder: Builder;
  readonly first: Operation;
  readonly widths: readonly Size[];
  readonly fixed: ReadonlySet<Value>;
}

/**
 * Lists of those widths as one list. Each has its width, or one element that stands for all. What they share is not repeated, and the
 * rest is joined at load: for a·u and a·v it gives a·concat(u, v). Where it cannot do that, it gives nothing.
 */
function sideBySide(site: Site, lists: readonly Value[]): Value | undefined {
  const { builder, widths, fixed, first } = site;
  const sources = lists.map((list) => {
    const [whole, single] = [beforeReshapes(list), beforeViews(list)];
    return sizeOfArray(single) === 1 ? single : whole;
  });
  const spread = (list: Value, width: Size): Value =>
    broadcast(builder, reshaped(builder, list, [sizeOfArray(list)]), [width]);
  if (sources.every((source) => fixed.has(beforeViews(source)) || source.definedBy(arith.Splat)))
    return builder.value(Concat, { sources: sources.map((source, at) => spread(source, widths[at])), axis: 0 });
  const [{ producer: op }] = sources;
  if (sources.every((source) => source === sources[0]))
    return sizeOfArray(sources[0]) === 1 && (!op || op.precedes(first)) ? spread(sources[0], sumOf(widths)) : undefined;
  const ops = sources.flatMap(({ producer }) => producer ?? []);
  if (ops.length < sources.length || ops.some(({ definition }) => definition !== arith.Mul)) return undefined;
  const [left, right] = [0, 1].map((side) =>
    sideBySide(
      site,
      ops.map(({ operands }) => operands[side]),
    ),
  );
  return left && right && arithmetic(builder).mul(left, right);
}

/** Where each part next has a row taken from it, or is multiplied by one, as by zero points and scales: those rows side by side. */
function nextRows(site: Site, parts: readonly Value[], steps: readonly (Operation | undefined)[]): Value | undefined {
  const definition = steps[0]?.definition;
  if (definition !== arith.Sub && definition !== arith.Mul) return undefined;
  const rows = steps.flatMap((op, at) => {
    const isAlike = op?.definition === definition && beforeReshapes(op.operands[0]) === beforeReshapes(parts[at]);
    return (isAlike && commonRow(site.builder, op.operands[1], site.widths[at])) || [];
  });
  return rows.length === parts.length ? sideBySide(site, rows) : undefined;
}

function merge(products: readonly MatmulOp[], fixed: ReadonlySet<Value>): void {
  const builder = Builder.before(products[0]);
  builder.location = jointLocation(products);
  const { add, cast, mul, number, sub } = arithmetic(builder);
  const widths = products.map(({ b }) => arrayType(b).shape[1]);
  // A GEMV reads such weights fastest.
  const order = products.every((product) => isGemv(product) && hasTransposedRight(product)) ? [1, 0] : [0, 1];
  const sources = products.map(({ b }) => permuted(builder, b, order));
  const weights = builder.value(Concat, { sources, axis: order[1] });
  let whole = builder.value(Matmul, { a: products[0].a, b: permuted(builder, weights, order) });
  let parts = products.map(({ result }) => result);
  // What all of them do next is done to the whole, while that is still the product's epilogue.
  for (;;) {
    const steps = parts.map(nextOf);
    const casts = steps.flatMap((op) => (op?.is(arith.Cast) ? [op] : []));
    const biasOf = (op: Operation | undefined, at: number): Value | undefined => {
      const bias = op?.definition === arith.Add ? op.operands.find((operand) => fixed.has(operand)) : undefined;
      return bias && commonRow(builder, bias, widths[at]);
    };
    const biases = steps.map(biasOf);
    const { element, shape } = arrayType(whole);
    if (casts.length === parts.length && casts.every(({ to }) => to === casts[0].to)) {
      whole = cast(whole, casts[0].to);
      parts = casts.map(({ result }) => result);
    } else if (biases.some(Boolean)) {
      const sources = biases.map((bias, at) => bias ?? number(-0, new ArrayType(element, [widths[at]])));
      whole = add(whole, broadcast(builder, builder.value(Concat, { sources, axis: 0 }), shape));
      parts = parts.map((part, at) => (biases[at] && steps[at]?.result) || part);
    } else {
      const row = nextRows({ builder, widths, fixed, first: products[0] }, parts, steps);
      if (!row) break;
      whole = (steps[0]?.definition === arith.Sub ? sub : mul)(whole, broadcast(builder, row, shape));
      parts = steps.map((op) => (op as Operation).result);
    }
  }
  let start: Size = 0;
  for (const [at, part] of parts.entries()) {
    part.replaceUsesWith(reshaped(builder, sliced(builder, whole, 1, start, widths[at]), arrayType(part).shape));
    start = plus(start, widths[at]);
  }
}

export function mergeSiblings(graph: GraphOp): void {
  const fixed = hoistFixedValues(graph);
  const families = new Map<Value, MatmulOp[]>();
  for (const product of graph.findAll(Matmul)) {
    const { a, b } = product;
    if (!fixed.has(a) && fixed.has(b) && arrayType(b).shape.length === 2)
      families.set(a, [...(families.get(a) ?? []), product]);
  }
  for (const products of families.values()) {
    if (products.length === 1) splitGate(products[0], fixed);
    else if (!meetAgain(products)) merge(products, fixed);
  }
  // To look at a row, it makes a view of it, even of one that is computed later.
  eliminateDeadCode(graph);
}
