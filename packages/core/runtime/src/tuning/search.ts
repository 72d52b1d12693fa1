/** The tuner's engine. It knows no language: a candidate is anything that compiles to a report and a way to run. */
import { Refusal } from "@core/ir";
import type { Device } from "../device.ts";
import type { Report } from "../report.ts";
import type { TimingOptions } from "../timing.ts";
import type { Configuration } from "./space.ts";
import type { StandIns } from "./stand-ins.ts";

export interface Candidate {
  readonly report: Report;
  /** Queues one run, which changes nothing but the stand-ins. */
  run(): void;
}

export interface Progress {
  readonly phase: "compiling" | "timing";
  readonly done: number;
  readonly total: number;
}

export interface Search {
  readonly device: Device;
  readonly configurations: readonly Configuration[];
  readonly standIns: StandIns;
  readonly timing?: TimingOptions;
  /** Rejects with a `Refusal` if the configuration cannot be built. All are asked for at once. */
  compile(configuration: Configuration): Promise<Candidate>;
  /** What is wrong with the stand-ins after one run, if anything. */
  findFault(): string | undefined;
  onProgress?(progress: Progress): void;
}

export interface TimedTrial {
  readonly outcome: "timed";
  readonly configuration: Configuration;
  readonly milliseconds: number;
}

export interface DroppedTrial {
  readonly outcome: "refused" | "spills" | "wrong";
  readonly configuration: Configuration;
  readonly reason: string;
}

export type Trial = TimedTrial | DroppedTrial;

interface Entrant extends Candidate {
  readonly configuration: Configuration;
}

/** One trial for each configuration: those that were timed, from the fastest, and then those that were dropped. */
export async function search(task: Search): Promise<Trial[]> {
  const compiled = await compileAll(task);
  const { entrants, spilling } = pruneSpills(compiled.filter((outcome) => "run" in outcome));
  const trials = entrants.map((entrant, done) => {
    task.onProgress?.({ phase: "timing", done, total: entrants.length });
    return checkAndTime(entrant, task);
  });
  task.onProgress?.({ phase: "timing", done: entrants.length, total: entrants.length });
  const timed = trials.filter((trial) => trial.outcome === "timed").sort((a, b) => a.milliseconds - b.milliseconds);
  const failed = trials.filter((trial) => trial.outcome !== "timed");
  return [...timed, ...failed, ...spilling, ...compiled.filter((outcome) => "outcome" in outcome)];
}

function refused(configuration: Configuration, error: unknown): DroppedTrial {
  if (error instanceof Refusal) return { outcome: "refused", configuration, reason: error.reason };
  throw error;
}

function compileAll({ configurations, compile, onProgress }: Search): Promise<(Entrant | DroppedTrial)[]> {
  let done = 0;
  const tell = (): void => onProgress?.({ phase: "compiling", done: done++, total: configurations.length });
  tell();
  return Promise.all(
    configurations.map(async (configuration) => {
      try {
        return { ...(await compile(configuration)), configuration };
      } catch (error) {
        return refused(configuration, error);
      } finally {
        tell();
      }
    }),
  );
}

const spillBytesOf = ({ report }: Candidate): number =>
  report.kernels.reduce((sum, kernel) => sum + (kernel.spillBytes ?? 0), 0);

/** A kernel that spills is seldom the fastest. Where all of them do, there is still a choice to make. */
function pruneSpills(all: readonly Entrant[]): { entrants: readonly Entrant[]; spilling: DroppedTrial[] } {
  const clean = all.filter((entrant) => spillBytesOf(entrant) === 0);
  const entrants = clean.length > 0 ? clean : all;
  const spilling = all
    .filter((entrant) => !entrants.includes(entrant))
    .map((entrant): DroppedTrial => {
      const reason = `${spillBytesOf(entrant)} bytes of registers spill`;
      return { outcome: "spills", configuration: entrant.configuration, reason };
    });
  return { entrants, spilling };
}

function checkAndTime({ configuration, run }: Entrant, { device, standIns, findFault, timing }: Search): Trial {
  try {
    standIns.reset();
    run();
    // A card throws for a failed assertion only when it is waited for.
    device.synchronize();
  } catch (error) {
    return refused(configuration, error);
  }
  const fault = findFault();
  if (fault) return { outcome: "wrong", configuration, reason: fault };
  // Without the reset, a kernel that works in place would be timed on ever stranger values.
  const flush = (): void => {
    standIns.reset();
    timing?.flush?.();
  };
  return { outcome: "timed", configuration, milliseconds: device.time(run, { ...timing, flush }).median };
}
