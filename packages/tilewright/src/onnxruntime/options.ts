/** What a session's options come to. */
import { cpu } from "@backend/cpu";
import { Refusal } from "@core/ir";
import { attempt, type Device, once } from "@core/runtime";
import type { InferenceSession } from "onnxruntime-common";
import { chooseDevice } from "../devices.ts";
import type { LoadOptions } from "../models.ts";
import { configured } from "./configuration.ts";

/** These are read, or concern only a log, and we write none. */
const honoured = [
  "executionProviders",
  "preferredOutputLocation",
  "intraOpNumThreads",
  "logSeverityLevel",
  "logVerbosityLevel",
  "logId",
];

/** Without these, a program would lack a file that it counts on. */
const essential = ["externalData", "optimizedModelFilePath", "enableProfiling"];

export const warnOf = once((option: string) =>
  process.emitWarning(`ONNX Runtime's option ${option} has no effect under Tilewright`, {
    code: "TILEWRIGHT_SESSION_OPTION",
  }),
);

export const provider = "tilewright";

type Provider = InferenceSession.ExecutionProviderConfig;

interface OurProvider {
  readonly name: string;
  readonly asked: readonly Provider[];
}

export function askingForUs(options: InferenceSession.SessionOptions): InferenceSession.SessionOptions {
  const ours: OurProvider = { name: provider, asked: options.executionProviders ?? [] };
  return { ...options, executionProviders: [ours] };
}

/** The first that there is. transformers.js asks for `cpu` unless it is told otherwise, so that stands for the best device. */
function deviceAmong([first = "cpu", ...others]: readonly Provider[]): Device | string {
  const {
    name,
    deviceId = 0,
    ...own
  }: { name: string; deviceId?: number } = typeof first === "string" ? { name: first } : first;
  for (const option of Object.keys(own)) warnOf(`${name}.${option}`);
  if (name === "cpu" || name === "webgpu") return configured.device ?? chooseDevice("auto");
  const card =
    name === "cuda" ? attempt(() => chooseDevice(`cuda:${deviceId}`)) : { missing: "there are cpu, cuda and webgpu" };
  if (card.missing === undefined) return card.value;
  if (others.length === 0) throw new Refusal(`the execution provider ${name} cannot be used: ${card.missing}`);
  warnOf(`executionProviders: ${name}`);
  return deviceAmong(others);
}

export function loadOptionsFor(options: InferenceSession.SessionOptions): LoadOptions {
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || honoured.includes(name)) continue;
    if (essential.includes(name) && value !== false)
      throw new Refusal(`the session option ${name} is not supported`, {
        notes: name === "externalData" ? ["create the session from a path, with the data's files beside it"] : [],
      });
    warnOf(name);
  }
  if (options.intraOpNumThreads) cpu.threads = options.intraOpNumThreads;
  const [{ asked }] = options.executionProviders as readonly OurProvider[];
  return { ...configured, device: deviceAmong(asked) };
}
