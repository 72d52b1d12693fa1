/** Where heads of one query each share their keys and values, those queries become the rows of one attention, which reads them once. */
import { Builder, type Value } from "@core/ir";
import { range } from "@dialect/gpu-layout";
import { productsBehind } from "../../analysis/scores.ts";
import { Attend, type AttendOp, type GraphOp, Matmul, View } from "../../dialect/ops.ts";
import { Position, ravel } from "../../dialect/position.ts";
import { arrayType } from "../../dialect/types.ts";
import { mapOf, reshaped, sliced, throughMap } from "../../dialect/views.ts";
import { isUsuallyAtMost } from "../../sizes/decisions.ts";
import { type Shape, stridesOf } from "../../sizes/shape.ts";
import { contentOf, exactQuotient, productOf, type Size } from "../../sizes/size.ts";

const mostHeads = 64;

/** With fewer scores the time is latency, which more blocks hide better. */
const fewestScores = 2 ** 16;

/** Whether the matrices of `value`, as so many groups of so many heads, are the same within each group. */
function isShared(value: Value, [groups, heads]: Shape): boolean {
  const shape = [groups, heads, ...arrayType(value).shape.slice(-2)];
  let position = ravel(
    shape.map((extent, axis) => Position.variable(`${axis}`, extent)),
    stridesOf(shape),
  );
  for (let view = value.definedBy(View); view; view = view.source.definedBy(View))
    position = throughMap(mapOf(view), position);
  return position.atoms.every(({ key }) => key !== "1");
}

function pack(op: AttendOp): void {
  const { shape, size } = arrayType(op.scores);
  const [batches, [rows, keys]] = [productOf(shape.slice(0, -2)), shape.slice(-2)];
  const [first] = productsBehind(op.scores, op);
  // Without tensor cores, several rows cost as much as each by itself.
  if (rows !== 1 || !first || op.reach || arrayType(op.values).element.bits !== 16) return;
  const sides = range(mostHeads + 1)
    .filter((heads) => heads > 1 && contentOf(batches) % heads === 0)
    .map((heads) => [exactQuotient(batches, heads) as Size, heads])
    .findLast((each) => isShared(first.b, each) && isShared(op.values, each));
  if (!sides || isUsuallyAtMost(size, fewestScores - 1)) return;
  const ofGroups = (builder: Builder, value: Value): Value => {
    const matrix = arrayType(value).shape.slice(-2);
    const firsts = sliced(builder, reshaped(builder, value, [...sides, ...matrix]), 1, 0, 1);
    return reshaped(builder, firsts, [sides[0], ...matrix]);
  };
  const [before, after] = [Builder.before(first), Builder.before(op)];
  const a = reshaped(before, first.a, [...sides, ...arrayType(first.a).shape.slice(-1)]);
  first.replaceWith(
    reshaped(before, before.value(Matmul, { a, b: ofGroups(before, first.b) }), arrayType(first.result).shape),
  );
  // The one query of a causal attention sees every key.
  const fields = { scores: reshaped(after, op.scores, [...sides, keys]), guarded: op.guarded, causal: false };
  const packed = after.value(Attend, { ...fields, values: ofGroups(after, op.values) });
  op.replaceWith(reshaped(after, packed, arrayType(op.result).shape));
}

export function packHeads(graph: GraphOp): void {
  for (const op of graph.findAll(Attend)) pack(op);
}
