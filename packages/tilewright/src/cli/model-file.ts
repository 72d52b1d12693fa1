/** The models that a command's FILE may name. */
import { existsSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { type Device, type Report, readTextFile } from "@core/runtime";
import { type Model, type ModelSource, readOnnx, sourceFromText } from "@frontend/graph";
import { cardFor, describeStored, isStored, loadStored } from "../ahead-of-time.ts";
import { modelOf } from "../models.ts";
import type { DeviceFlags, KernelFlags } from "./flags.ts";
import { levelOf } from "./ir-text.ts";
import { isModule } from "./kernel-file.ts";
import { withCompilingBar } from "./progress.ts";
import { chosenDevice } from "./settings.ts";

export interface ModelFile {
  readonly title: string;
  readonly source: ModelSource;
  /** Where its `test_data_set_N` folders would be. */
  readonly folder?: string;
  /** Whether it was named by that folder, and so is to be compared with the stored outputs. */
  readonly isTest?: boolean;
  /** Set if it is compiled already. */
  readonly report?: Report;
}

/** Undefined if the file is of another kind. */
export async function openModel(path: string): Promise<ModelFile | undefined> {
  if (isStored(path)) return { title: path, ...describeStored(path) };
  const inFolder = join(path, "model.onnx");
  if (existsSync(inFolder)) return { title: path, source: await readOnnx(inFolder), folder: path, isTest: true };
  if (/\.onnx$/i.test(path)) return { title: path, source: await readOnnx(path), folder: dirname(path) };
  if (isModule(path) || !existsSync(path) || !statSync(path).isFile()) return undefined;
  const text = readTextFile(path);
  return levelOf(text) === "graph" ? { title: path, source: sourceFromText(text, resolve(path)) } : undefined;
}

export const deviceFor = ({ report }: ModelFile, flags: DeviceFlags): Device =>
  report && flags.device === "auto" ? cardFor(report.target) : chosenDevice(flags);

export function withModel<Result>(
  { title, source, report }: ModelFile,
  device: Device,
  { fp16, bf16, tf32, fastMath, tune }: KernelFlags,
  work: (model: Model) => Promise<Result>,
): Promise<Result> {
  return withCompilingBar(async (onProgress) => {
    const options = { fp16, bf16, tf32, fastMath, tune, onProgress };
    using model = report ? loadStored(title, device, options) : modelOf(source, { device, ...options });
    return await work(model);
  });
}
