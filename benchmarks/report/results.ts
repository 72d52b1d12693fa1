/** The files of a run. */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { drawChart } from "./chart.ts";
import { isMeasured, type Row } from "./rows.ts";
import { compiledHeading, formatRow, formatSummaries, heading, summarise } from "./table.ts";

/** To be raised whenever a field of `Results` or of a row changes its meaning. */
export const format = 1;

export interface Results {
  readonly format: typeof format;
  /** Absent if the run only compiled. */
  readonly card?: string;
  /** Of the peers, or of the compilers. */
  readonly versions?: Readonly<Record<string, string>>;
  readonly rows: readonly Row[];
}

export function titleOf({ card, versions = {} }: Results): string {
  return [card ?? "compiled only", ...Object.entries(versions).map((entry) => entry.join(" "))].join(", ");
}

export const headingsOf = (results: Results): string[] => [titleOf(results), results.card ? heading : compiledHeading];

/** One row for each group, with its geometric mean. */
function meansOf(rows: readonly Row[]): Row[] {
  return summarise(rows).map(({ name, speeds, geometricMean }) => {
    const peer =
      rows
        .filter(isMeasured)
        .find(({ group }) => group && name.startsWith(group))
        ?.peer.split(";")[0] ?? "";
    return {
      name: speeds.length > 1 ? `${name}, mean of ${speeds.length}` : name,
      peer,
      ours: 1,
      theirs: geometricMean,
    };
  });
}

export function writeResults(folder: string, results: Results): void {
  const table = [...headingsOf(results), ...results.rows.map(formatRow), ...formatSummaries(results.rows)];
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "results.json"), `${JSON.stringify(results, null, 2)}\n`);
  writeFileSync(join(folder, "table.txt"), `${table.join("\n")}\n`);
  writeFileSync(join(folder, "chart.svg"), drawChart(titleOf(results), results.rows));
  const means = meansOf(results.rows);
  if (means.length > 0) writeFileSync(join(folder, "summary.svg"), drawChart(titleOf(results), means));
}

export function readResults(file: string): Results {
  const results = JSON.parse(readFileSync(file, "utf8"));
  if (results?.format === format && Array.isArray(results.rows)) return results;
  throw new Error(`${file} does not hold results of format ${format}`);
}
