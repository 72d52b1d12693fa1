/** Inline assembly on each element of some tiles, with its meaning for whatever cannot run it. */
import { bool, type DType, index, refuse } from "@core/ir";
import { Assembly } from "@dialect/gpu-layout/block";
import * as z from "zod";
import { callUsers } from "../calls/entry-points.ts";
import { checkOptions, option } from "../values/options.ts";
import { broadcast, commonShape, rearrange, shapeOf } from "../values/shapes.ts";
import { here } from "../values/trace.ts";
import { checkTraced, Tile, Traced } from "../values/traced.ts";
import type { Each, Sources } from "./combining.ts";

export interface AssemblyOptions<Results extends Sources> {
  /** `$0` and on are the results, and the operands follow. */
  readonly ptx?: string;
  readonly amdgcn?: string;
  /** What it computes, in the language's own arithmetic. This gives the results their types. */
  readonly meaning: (...operands: Tile[]) => Results;
}

const assemblyOptions = z.strictObject({
  ptx: z.string().optional(),
  amdgcn: z.string().optional(),
  meaning: option.callback,
});

function checkRegister(dtype: DType): void {
  if (dtype.bits < 16 || dtype === bool || dtype === index)
    refuse(
      `assembly takes and gives numbers of 16, 32 or 64 bits, not ${dtype.name}`,
      "convert it with to(…), or pack several into a u32 with bitcast(u32)",
    );
}

export function assembly<const Results extends Sources>(
  operands: readonly Traced[],
  options: AssemblyOptions<Results>,
): Each<Results, Tile> {
  const { ptx, amdgcn, meaning } = checkOptions(assemblyOptions, options, "T.asm");
  if (!Array.isArray(operands) || operands.length === 0 || !meaning || (ptx ?? amdgcn) === undefined)
    refuse("T.asm takes a list of tiles, a text and a meaning", 'write T.asm([x], { ptx: "…", meaning: (x) => … })');
  checkTraced(...operands);
  const values = operands.map((operand) => operand.toValue());
  const own = commonShape(values.map(shapeOf));
  const shape = own.length > 0 ? own : [1];
  const inputs = values.map((value) => broadcast(value, shape));
  const meant = callUsers(
    "the meaning of T.asm",
    options.meaning,
    ...inputs.map((input) => new Tile(input, { mayGoUnused: true })),
  );
  const tiles = [meant].flat() as Traced[];
  if (tiles.length === 0 || !tiles.every((tile) => tile instanceof Traced))
    refuse("the meaning of T.asm must give a tile, or a list of tiles");
  const types = tiles.map(({ dtype }) => dtype);
  for (const dtype of [...operands.map((operand) => operand.dtype), ...types]) checkRegister(dtype);
  const registers = types.length + inputs.length;
  const stray = [...`${ptx} ${amdgcn}`.matchAll(/\$(\d+)/g)].find(([, number]) => Number(number) >= registers);
  if (stray) refuse(`this assembly names ${stray[0]}, and its results and operands are $0 to $${registers - 1}`);
  const results = tiles.map((tile, output) => {
    const fields = { meaning: broadcast(tile.toValue(), shape), inputs, ptx, amdgcn, types, output };
    const result = here().value(Assembly, fields);
    return new Tile(own.length > 0 ? result : rearrange(result, []), { mayGoUnused: tiles.length > 1 });
  });
  return (meant instanceof Traced ? results[0] : results) as Each<Results, Tile>;
}
