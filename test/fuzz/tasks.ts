/** What each kind of fuzzing does with a seed. */
import { readFileSync } from "node:fs";
import { inspect } from "node:util";
import type { Device } from "tilewright";
import { assertRandomFreeGraph, assertRandomGraph } from "../graphs/agreement.ts";
import { type Format, formats, mutated } from "./mutations.ts";
import { assertRandomCall } from "./random-call.ts";
import { randomKernel } from "./random-kernel.ts";
import { assertRandomNetwork } from "./random-network.ts";
import { assertRandomOnnx } from "./random-onnx.ts";
import { assertRandomOperator } from "./random-operator.ts";
import { type Outcome, trial } from "./trial.ts";

export interface Task {
  /** `kernels`, `graphs`, `sizes`, `models`, `operators`, `calls`, `networks`, or the name of a format. */
  readonly kind: string;
  readonly seed: number;
  readonly device: string;
  /** The most multiply-adds of a call, or of a network's layer. */
  readonly work: number;
}

export interface Result {
  readonly verdict: Outcome["kind"];
  readonly text: string;
}

let samples: Format[] | undefined;

export function fileFormats(): Format[] {
  samples ??= formats(readFileSync("examples/classifier.onnx"));
  return samples;
}

function check({ kind, seed, work }: Task, device: Device): unknown {
  if (kind === "kernels") return randomKernel(seed).check(device);
  if (kind === "graphs" && seed % 4 === 3)
    return assertRandomGraph(seed, { device, fp16: true }, { rtol: 3e-2, atol: 3e-2 });
  if (kind === "graphs") return assertRandomGraph(seed, { device });
  if (kind === "sizes" && seed % 3 === 2)
    return assertRandomFreeGraph(seed, { device, fp16: true }, { rtol: 3e-2, atol: 3e-2 });
  if (kind === "sizes") return assertRandomFreeGraph(seed, { device });
  if (kind === "models") return assertRandomOnnx(seed, device);
  if (kind === "operators") return assertRandomOperator(seed, device);
  if (kind === "calls") return assertRandomCall(seed, work, device);
  if (kind === "networks") return assertRandomNetwork(seed, work, device);
  const [format] = fileFormats().filter(({ name }) => name === kind);
  return format.read(mutated(format, seed));
}

export async function attempt(task: Task): Promise<Result> {
  const outcome = await trial(task.device, (device) => check(task, device));
  return { verdict: outcome.kind, text: outcome.kind === "passed" ? "" : inspect(outcome.error) };
}
