/** How the scatters combine the updates that meet at one place. */
import { bool, i64, isFloat, refuse } from "@core/ir";
import type { GraphBuilder } from "../../builder/build.ts";
import type { GraphValue } from "../../builder/value.ts";
import { oneOf, wide } from "./operator.ts";

export const reduction = oneOf("none", "add", "mul", "max", "min", "mean");

/** A mean counts the element that was there, and of integers is rounded down. */
export function scattered(
  graph: GraphBuilder,
  table: GraphValue,
  rows: GraphValue,
  updates: GraphValue,
  stated: ReturnType<typeof reduction>,
): GraphValue {
  if (stated !== "mean") return table.scatterOrSkip(rows, updates, stated === "none" ? "replace" : stated);
  if (table.dtype === bool) refuse("there is no mean of bool");
  const dtype = isFloat(table.dtype) ? wide(table).dtype : table.dtype.bits < 64 ? i64 : table.dtype;
  const [sums, counts] = [
    [table.to(dtype), updates.to(dtype)],
    [graph.full(dtype, table.sizes, 1), graph.full(dtype, updates.sizes, 1)],
  ].map(([start, terms]) => start.scatterOrSkip(rows, terms, "add"));
  return (isFloat(dtype) ? sums : sums.sub(sums.mod(counts))).div(counts).to(table.dtype);
}
