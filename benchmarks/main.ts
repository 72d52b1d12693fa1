/** Runs the matrix of benchmarks. README.md says how to use it. */
import { spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { whyNoCuda } from "@backend/cuda";
import { benchmarks, compiledFor, libraryBenchmarks, libraryKernels } from "./cases/matrix.ts";
import type { Benchmark } from "./harness/benchmark.ts";
import { compiledRun, forbiddenSpills } from "./harness/compiled-run.ts";
import { timedRun } from "./harness/timed-run.ts";
import { compare, formatChange } from "./report/comparison.ts";
import { headingsOf, type Results, readResults, writeResults } from "./report/results.ts";
import { labelOf, type OptionSet } from "./report/rows.ts";
import { formatRow, formatSummaries } from "./report/table.ts";

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    options: { type: "string", default: "[{}]" },
    rounds: { type: "string", default: "5" },
    out: { type: "string", default: "build/benchmarks" },
    against: { type: "string" },
    "compile-only": { type: "boolean", default: false },
    target: { type: "string", multiple: true },
    resume: { type: "boolean", default: false },
  },
});
const optionSets: OptionSet[] = [JSON.parse(flags.options)].flat();
const rounds = Number(flags.rounds);
if (!Number.isInteger(rounds) || rounds < 1)
  throw new Error(`--rounds takes a whole number from 1 up, not ${flags.rounds}`);

function choose(): readonly Benchmark[] {
  if (positionals.length === 0) return libraryBenchmarks;
  const filter = new RegExp(positionals.join("|"));
  const chosen = benchmarks.filter(({ name }) => filter.test(name));
  if (chosen.length > 0) return chosen;
  throw new Error(`${filter} matches none of:\n${benchmarks.map(({ name }) => name).join("\n")}`);
}

/** Node reads the size of its pool of threads as it starts, and a fault ends a process's use of the card. */
function continueInNewProcess(...more: string[]): never {
  const env = { UV_THREADPOOL_SIZE: `${availableParallelism()}`, ...process.env };
  const command = [...process.execArgv, ...process.argv.slice(1), ...more];
  process.exit(spawnSync(process.execPath, command, { stdio: "inherit", env }).status ?? 1);
}

async function time(): Promise<Results> {
  const earlier = flags.resume ? readResults(join(flags.out, "results.json")).rows : [];
  const left = ({ rows }: Pick<Results, "rows">): Benchmark[] =>
    choose().filter(({ name }) => !rows.some((row) => row.name === name));
  const save = (results: Results): void => writeResults(flags.out, results);
  const results = await timedRun({ benchmarks: left({ rows: earlier }), earlier, rounds, optionSets, save });
  if (left(results).length > 0) continueInNewProcess("--resume");
  console.log(formatSummaries(results.rows).join("\n"));
  return results;
}

async function compile(targets = ["sm_90a", "sm_80", "gfx942"]): Promise<Results> {
  const results = await compiledRun(
    new Map(targets.map((target) => [target, positionals.length > 0 ? choose() : compiledFor(target)])),
    optionSets,
  );
  writeResults(flags.out, results);
  console.log([...headingsOf(results), ...results.rows.map(formatRow)].join("\n"));
  return results;
}

if (availableParallelism() > 4 && !process.env.UV_THREADPOOL_SIZE) continueInNewProcess();
const older = flags.against === undefined ? undefined : readResults(flags.against);
const results = await (flags["compile-only"] || flags.target || whyNoCuda() ? compile(flags.target) : time());
const changes = older ? compare(older, results) : [];
if (older)
  console.log(["", `against ${flags.against}: ${changes.length} changes`, ...changes.map(formatChange)].join("\n"));
const spills = results.card ? [] : forbiddenSpills(results.rows, libraryKernels);
for (const row of spills) console.log(`${labelOf(row)} spills, which no library kernel may do there`);
const hasFailed =
  spills.length > 0 ||
  results.rows.some((row) => "failure" in row) ||
  changes.some(({ verdict }) => verdict === "worse");
process.exitCode = hasFailed ? 1 : 0;
