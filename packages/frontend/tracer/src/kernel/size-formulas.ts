/** What a size such as `K/2` requires of a call. */
import { onBehalfOf } from "@core/ir";
import { formulasAmong, type SizeFormula } from "@core/runtime";
import { Require } from "@dialect/gpu-layout/block";
import { indexValue } from "../values/coordinate.ts";
import { here } from "../values/trace.ts";
import { Tile } from "../values/traced.ts";
import type { Declarations } from "./parameters.ts";

const requirement = (holds: Tile, message: string): unknown =>
  here().create(Require, { condition: holds.toValue(), message });

/** Each requirement stands for the line that first declares its size. */
export function requireFormulas(declared: Declarations, sizes: Readonly<Record<string, Tile | number>>): void {
  const traced = (size: Tile | number): Tile => (typeof size === "number" ? new Tile(indexValue(size)) : size);

  function evaluate(formula: SizeFormula, size: string): Tile {
    if (typeof formula !== "object") return traced(typeof formula === "string" ? sizes[formula] : formula);
    const [left, right] = [formula.left, formula.right].map((side) => evaluate(side, size));
    if (formula.operator === "/")
      requirement(
        left.rem(right).eq(0),
        `the size ${size} is not whole; write ceil(…) or floor(…) to round a quotient`,
      );
    const method = ({ "+": "add", "-": "sub", "*": "mul", "/": "div", floor: "floorDiv", ceil: "ceilDiv" } as const)[
      formula.operator
    ];
    return left[method](right);
  }

  for (const [size, formula] of formulasAmong(Object.keys(sizes))) {
    const having = Object.entries(declared).filter(([, { shape }]) =>
      shape.some((extent) => (typeof extent === "object" ? extent.static : extent) === size),
    );
    const message = `the axis ${size} of ${having.map(([name]) => name).join(" and ")} does not have that length`;
    onBehalfOf(having[0][1].location, () => requirement(evaluate(formula, size).eq(sizes[size]), message));
  }
}
