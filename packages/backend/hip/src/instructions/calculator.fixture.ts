/** The tables of AMD's matrix instruction calculator, where ../shared has them. */
import { existsSync, readFileSync } from "node:fs";
import type { Family } from "../hardware/architecture.ts";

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

const tables: readonly Table[] = hasTables ? JSON.parse(readFileSync(source, "utf8")) : [];

/**
 * The tables leave out bf8, whose operands lie as fp8's do. They also leave out CDNA 4, so its instructions are found among
 * those of CDNA 3, and there is nothing for the three that are new.
 */
export function tableOf(family: Family, mnemonic: string): Table | undefined {
  const [listed, name] = [family === "cdna4" ? "cdna3" : family, mnemonic.replaceAll("bf8", "fp8")];
  return tables.find(({ architecture, instruction }) => architecture === listed && instruction === name);
}
