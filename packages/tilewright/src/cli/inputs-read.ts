/** The files that this command has read, and so must not write over. Any path to one is known by the file's inode. */
import { type BigIntStats, fstatSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { MessageChannel, type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { Refusal } from "@core/ir";
import { attempt, fileReads } from "@core/runtime";

const paths = new Set<string>();
fileReads.subscribe((path) => paths.add(path as string));

const moduleLoads = new MessageChannel();

/** The hooks that load modules run on another thread, and post the path of each to this. */
export const moduleLoadPort: MessagePort = moduleLoads.port2;

/** Undefined where there is no file whose contents could be lost. */
function identityOf(file: string | number): string | undefined {
  const status = attempt(
    (): BigIntStats =>
      typeof file === "number" ? fstatSync(file, { bigint: true }) : statSync(file, { bigint: true }),
  );
  return status.missing === undefined && status.value.isFile() ? `${status.value.dev}:${status.value.ino}` : undefined;
}

function inputAt(path: string): string | undefined {
  const identity = identityOf(path);
  if (identity === undefined) return undefined;
  for (let load = receiveMessageOnPort(moduleLoads.port1); load; load = receiveMessageOnPort(moduleLoads.port1))
    paths.add(load.message);
  const required = Object.keys(createRequire(import.meta.url).cache);
  const read = [...paths, ...required].find((input) => identityOf(input) === identity);
  return read ?? (identityOf(0) === identity ? "on standard input" : undefined);
}

/** To be called when all has been read, and before anything is written. */
export function refuseToReplaceInput(output: string): void {
  const input = inputAt(output);
  if (input === undefined) return;
  throw new Refusal(`writing ${output} would replace this command's own input${input === output ? "" : ` ${input}`}`, {
    notes: ["nothing was written: give another --output"],
  });
}
