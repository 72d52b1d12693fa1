/**
 * A card of an architecture that the project has never run proves its kernels before it serves. The self-test has a process of its
 * own, since a wrong kernel may hang, or spoil its process's context.
 */
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { bundleHash, type CardKind, cacheFolder, type Device, readSealed, writeSealed } from "@core/runtime";
import type { Backend } from "./backends.ts";

/** It is there in the built package, and not in the source. */
const entry = fileURLToPath(new URL("prove-card.mjs", import.meta.url));

const mostSeconds = 120;

/** The status of a self-test that could not use the card at all, which says nothing of its kernels. */
export const notStarted = 75;

const verdictsFolder = (): string => join(cacheFolder(), "self-tests");

/** Why the target's kernels cannot be trusted on the card, or "" if they have passed. */
function faultOf({ name, compiler }: Backend, ordinal: number, card: CardKind, target: string): string {
  const key = [bundleHash(), card.name, target, compiler.identity()];
  const known = readSealed(verdictsFolder(), key);
  if (known) return known.toString();
  const { status, signal, stdout, error } = spawnSync(process.execPath, [entry, name, `${ordinal}`, target], {
    encoding: "utf8",
    timeout: 1000 * mostSeconds,
    killSignal: "SIGKILL",
  });
  const isLate = (error as NodeJS.ErrnoException | undefined)?.code === "ETIMEDOUT";
  if (error && !isLate) return error.message;
  const ending = isLate ? `it took over ${mostSeconds} s` : `it ended with ${signal ?? `status ${status}`}`;
  const fault = status === 0 ? "" : stdout.trim() || ending;
  if (status !== notStarted) writeSealed(verdictsFolder(), key, Buffer.from(fault));
  return fault;
}

/** The device of a card, with the best of its targets that the compiler knows and that passes. The plainest serves untried. */
export function openProven(backend: Backend, ordinal: number): Device {
  const card = backend.cards.describe(ordinal);
  const targets = card.targets.filter((name) => !backend.compiler.whyMissing(name));
  // With no compiler the card still serves stored models.
  if (targets.length === 0) return backend.cards.open(ordinal, card.targets[0]);
  const isTrusted = card.hasRun || process.env.TILEWRIGHT_SELF_TEST === "0" || !existsSync(entry);
  const faults: string[] = [];
  const passes = (target: string): boolean => {
    const fault = isTrusted ? "" : faultOf(backend, ordinal, card, target);
    if (fault) faults.push(`as ${target}, ${fault}`);
    return !fault;
  };
  const chosen = targets.slice(0, -1).find(passes) ?? targets[targets.length - 1];
  const device = backend.cards.open(ordinal, chosen);
  if (!card.isKnown)
    process.emitWarning(
      `${card.name} is an ${card.architecture}, which is new to Tilewright, so it runs PTX for ${chosen}`,
      {
        code: "TILEWRIGHT_NEW_CARD",
      },
    );
  if (faults.length > 0)
    process.emitWarning(`${card.name} has failed its self-test, so it runs the slower kernels of ${chosen}`, {
      code: "TILEWRIGHT_SELF_TEST",
      detail: [
        ...faults,
        "Please report this to Tilewright's maintainers, with the output of `tilewright doctor`.",
        `To test again, delete ${verdictsFolder()}.`,
      ].join("\n"),
    });
  return device;
}
