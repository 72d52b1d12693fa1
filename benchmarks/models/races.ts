/**
 * Times rows of whole models. Each makes its files, compiles, and checks its result, and is then ready to be timed.
 *
 * Each row has a process, so all compile side by side, and a fault on the card costs one row. That process says when it is
 * ready, is told when the card is its own, and prints its row.
 */
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { cudaDevice } from "@backend/cuda";
import { summarizeTimes } from "@core/runtime";
import { cpu, type Device, type Model, type Tensor } from "tilewright";
import { alternate } from "../harness/benchmark.ts";
import { profile } from "../harness/profile.ts";
import { modelTolerance, relativeError } from "../harness/relative-error.ts";
import { Peer } from "../peers/peer.ts";
import { failureOf, type Row } from "../report/rows.ts";
import { formatAlone, formatRow, formatSummaries, heading } from "../report/table.ts";

export interface Setting {
  readonly device: Device;
  readonly folder: string;
  readonly peer: Peer;
  /** A rehearsal's sizes suit a processor. */
  readonly isSmall: boolean;
  /** Whether a peer that is slow to compile may be left out. */
  readonly isAlone: boolean;
}

/** Gives the times of one turn. */
type Side = () => number[] | Promise<number[]>;

export interface Race {
  readonly model: Model;
  readonly inputs: Readonly<Record<string, Tensor>>;
  readonly note: string;
  readonly ours: Side;
  /** Lines on the kernels that lie furthest above their floor. */
  readonly floors?: () => Promise<string[]>;
  /** `choose` names the peer's fastest way, and needs an idle card. */
  readonly theirs?: { choose(): Promise<string>; readonly side: Side };
}

export interface Entry {
  readonly name: string;
  readonly script: string;
  open(setting: Setting): Promise<Race>;
}

export function checked(actual: Tensor, expected: Tensor, tolerance = modelTolerance): string {
  const error = relativeError(actual, expected);
  const figures = `${error.toPrecision(2)}, of ${tolerance.toPrecision(2)} allowed`;
  if (!(error <= tolerance)) throw new Error(`wrong: the relative error is ${figures}`);
  return `error ${figures}`;
}

const { values: options, positionals: patterns } = parseArgs({
  allowPositionals: true,
  options: {
    profile: { type: "boolean", default: false },
    floors: { type: "boolean", default: false },
    rehearse: { type: "boolean", default: false },
    alone: { type: "boolean", default: false },
    patience: { type: "string", default: "900" },
    // These two are for a row's own process.
    row: { type: "string" },
    folder: { type: "string", default: "" },
  },
});

async function timed(name: string, { model, inputs, note: error, ours, theirs }: Race): Promise<string> {
  const peer = await theirs?.choose();
  const sides = await alternate(theirs ? [ours, theirs.side] : [ours], options.rehearse ? 1 : 5);
  const [own, other] = sides.map((side) => summarizeTimes(side).median);
  const note = `${(await model.report(inputs)).kernels.length} launches; ${error}`;
  if (!peer) return formatAlone(name, own, note);
  const row = { name, peer, ours: own, theirs: other, note };
  await new Promise((sent) => process.send?.(row, sent));
  return formatRow(row);
}

async function runRow({ name, script, open }: Entry, folder: string): Promise<void> {
  const peer = new Peer(script);
  try {
    const device = options.rehearse ? cpu : cudaDevice();
    const race = await open({ device, folder, peer, isSmall: options.rehearse, isAlone: options.alone });
    console.error(`${name} is ready after ${process.uptime().toFixed(0)} s`);
    process.send?.(device.info?.name ?? device.name);
    await once(process, "message");
    console.log(await timed(name, race));
    if (options.floors) console.log((await race.floors?.())?.join("\n") ?? "this row has no floors");
    if (options.profile) console.log((await profile(race.model, race.inputs)).join("\n"));
  } catch (error) {
    console.log(formatRow(failureOf({ name }, error)));
    console.error(error);
    process.exitCode = 1;
  }
  peer.close();
  process.exit();
}

/** `ready` gives the device's name, or nothing if the row has failed. */
function start({ name }: Entry, folder: string) {
  const child = fork(process.argv[1], [...process.argv.slice(2), "--row", name, "--folder", folder]);
  const ended = once(child, "exit").then(([status, signal]): undefined => {
    if (signal) console.log(formatRow({ name, failure: child.killed ? "not ready in time" : `ended by ${signal}` }));
    if (status !== 0) process.exitCode = 1;
  });
  const late = setTimeout(1000 * Number(options.patience), undefined, { ref: false });
  const ready = Promise.race([once(child, "message").then(([device]) => String(device)), ended, late]);
  return { child, ready, ended };
}

async function runAll(chosen: readonly Entry[], group?: string): Promise<void> {
  const root = mkdtempSync(join(tmpdir(), "tilewright-"));
  const rows = chosen.map((entry) => start(entry, mkdtempSync(join(root, "row-"))));
  const devices = await Promise.all(rows.map(({ ready }) => ready));
  for (const [at, { child }] of rows.entries()) if (!devices[at]) child.kill();
  console.log(`${devices.find(Boolean) ?? "no row is ready"}\n${heading}`);
  const results: Row[] = chosen.map(({ name }) => ({ name, group, failure: "it was not timed" }));
  for (const [at, { child, ended }] of rows.entries()) {
    child.on("message", (row: Row) => results.splice(at, 1, { ...row, group }));
    if (devices[at] && child.connected) child.send("time");
    await ended;
  }
  for (const line of formatSummaries(results)) console.log(line);
  rmSync(root, { recursive: true, force: true });
}

/** Those that the command's patterns match. Rows that are a `group` also get their mean. */
export function runRaces(entries: readonly Entry[], group?: string): Promise<void> {
  const own = entries.find(({ name }) => name === options.row);
  return own
    ? runRow(own, options.folder)
    : runAll(
        entries.filter(({ name }) => new RegExp(patterns.join("|")).test(name)),
        group,
      );
}
