/** Compiles benchmarks for targets, with no card, and says what each kernel asks of one. */
import { backendFor } from "../../packages/tilewright/src/backends.ts";
import { format, type Results } from "../report/results.ts";
import { type Compilation, failureOf, type OptionSet, type Row } from "../report/rows.ts";
import type { Compilable } from "./benchmark.ts";
import { CompilingDevice } from "./compiling-device.ts";
import { resourcesOf } from "./resources.ts";

async function compiledRow(
  { name, group, compile }: Compilable,
  options: OptionSet,
  device: CompilingDevice,
): Promise<Row[]> {
  if (!compile) return [];
  const subject = { name, group, target: device.target.name, ...(Object.keys(options).length > 0 && { options }) };
  try {
    const report = await compile(device, options);
    const resources = { ...resourcesOf(report, device.target), instructions: device.instructions.get(report) };
    return [{ ...subject, resources }];
  } catch (error) {
    return [failureOf(subject, error)];
  }
}

/** The version that hipRTC states is not ROCm's, but a library's file name has the release. */
const releaseOf = (identity: string): string => identity.match(/\.so\.([\d.]+)/)?.[1] ?? identity;

/** `benchmarks` has those of each target, by its name. */
export async function compiledRun(
  benchmarks: ReadonlyMap<string, readonly Compilable[]>,
  optionSets: readonly OptionSet[],
): Promise<Results> {
  const jobs = [...benchmarks].map(([name, chosen]) => {
    const { compiler, target } = backendFor(name);
    const missing = compiler.whyMissing(name);
    if (missing) throw new Error(`${name} needs ${compiler.name}: ${missing}`);
    return { device: new CompilingDevice(target(name)), chosen, compiler };
  });
  const rows = jobs.flatMap(({ device, chosen }) =>
    chosen.flatMap((benchmark) => optionSets.map((options) => compiledRow(benchmark, options, device))),
  );
  const versions = Object.fromEntries(jobs.map(({ compiler }) => [compiler.name, releaseOf(compiler.identity())]));
  return { format, versions, rows: (await Promise.all(rows)).flat() };
}

/** The rows of `strict` that spill on Hopper or on Blackwell's `sm_100a`, for which the library's tiles were chosen. */
export const forbiddenSpills = (rows: readonly Row[], strict: readonly Compilable[]): Compilation[] =>
  rows.filter(
    (row): row is Compilation =>
      (row.target === "sm_90a" || row.target === "sm_100a") &&
      "resources" in row &&
      Number(row.resources?.spillBytes) > 0 &&
      strict.some(({ name }) => name === row.name),
  );
