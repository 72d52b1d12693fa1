/** The tables of AMD's matrix instruction calculator, where ../shared has them. */
import { existsSync, readFileSync } from "node:fs";

/** `lanes[lane][item]` is the row and column of that item of that lane. */
export interface Placement {
  readonly lanes: readonly (readonly (readonly [row: number, column: number])[])[];
}

interface Table extends Readonly<Record<"A" | "B" | "D", Placement>> {
  readonly architecture: string;
  readonly instruction: string;
}

const source = new URL("../../../../../../shared/layouts/amd-matrix.json", import.meta.url);

export const hasTables: boolean = existsSync(source);

export function tableOf(instruction: string): Table {
  const tables: readonly Table[] = JSON.parse(readFileSync(source, "utf8"));
  const table = tables.find((entry) => entry.architecture === "cdna3" && entry.instruction === instruction);
  if (!table) throw new Error(`${source.pathname} has no ${instruction}`);
  return table;
}
