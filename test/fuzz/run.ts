/**
 * Fuzzes for as long as it is asked to:
 *
 *   run.ts [DEVICE…] [--kernels N] [--graphs N] [--sizes N] [--models N] [--operators N] [--calls N] [--networks N]
 *          [--files N] [--work BITS] [--from SEED] [--spread] [--jobs N] [--seconds N] [--patience N] [--verbose]
 *
 * `--sizes` counts graphs with free sizes, each of which runs at several.
 * Each seed runs on every device, or with `--spread` on one of them in turn. A call, or a layer of a network, takes up to
 * 2^BITS multiply-adds: the default suits a simulator, and 30 a card. A seed gives the same program everywhere, so
 * `DEVICE --from SEED --kernels 1 --verbose` shows one failure in full. No seed of a kind starts after `--seconds`, and one
 * that takes more seconds than `--patience` has failed.
 */
import { parseArgs } from "node:util";
import { targetNames } from "../../packages/tilewright/src/backends.ts";
import { crew, serve } from "./crew.ts";
import { attempt, fileFormats, type Task } from "./tasks.ts";

const count = (usual: number) => ({ type: "string", default: `${usual}` }) as const;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    kernels: count(0),
    graphs: count(0),
    sizes: count(0),
    models: count(0),
    operators: count(0),
    calls: count(0),
    networks: count(0),
    work: count(24),
    files: count(0),
    from: count(0),
    jobs: count(1),
    seconds: count(Infinity),
    patience: count(300),
    spread: { type: "boolean" },
    verbose: { type: "boolean" },
  },
});
const devices = positionals.length > 0 ? positionals : ["cpu", ...targetNames.map((name) => `sim:${name}`)];

function* tasksOf(kind: string, seeds: number, among: readonly string[]): Generator<Task> {
  const end = Date.now() + 1000 * Number(values.seconds);
  for (let seed = Number(values.from); seed < Number(values.from) + seeds && Date.now() < end; seed++)
    for (const device of values.spread ? [among[seed % among.length]] : among)
      yield { kind, seed, device, work: 2 ** Number(values.work) };
}

async function lead(): Promise<void> {
  const workers = crew(Number(values.jobs), Number(values.patience));
  const fileKinds = Number(values.files) > 0 ? fileFormats().map(({ name }) => name) : [];
  const batches = [
    ...(["kernels", "graphs", "sizes", "models", "operators", "calls", "networks"] as const).map((kind) => ({
      kind,
      seeds: Number(values[kind]),
      among: devices,
    })),
    ...fileKinds.map((kind) => ({ kind, seeds: Number(values.files), among: ["cpu"] })),
  ];
  for (const { kind, seeds, among } of batches.filter((batch) => batch.seeds > 0)) {
    const tally = { passed: 0, refused: 0, failed: 0 };
    await workers.share(tasksOf(kind, seeds, among), ({ seed, device }, { verdict, text }) => {
      tally[verdict]++;
      // To refuse a damaged file is right.
      if (verdict === "passed" || (verdict === "refused" && fileKinds.includes(kind))) return;
      console.log(`${verdict}: ${kind}, seed ${seed}, on ${device}: ${values.verbose ? text : text.split("\n")[0]}`);
    });
    console.log(`${kind}: ${tally.passed} passed, ${tally.refused} refused, ${tally.failed} failed`);
    if (tally.failed > 0) process.exitCode = 1;
  }
  workers.dismiss();
}

if (process.send) serve(attempt);
else await lead();
