import { Tensor, type Timing } from "@core/runtime";
import { exampleCall } from "../../example.ts";
import { flushFor } from "../../flush.ts";
import { formatTime } from "../../quantities.ts";
import type { DeviceFlags } from "../flags.ts";
import { loadKernels } from "../kernel-file.ts";
import { deviceFor, type ModelFile, openModel, withModel } from "../model-file.ts";
import { exampleInputs } from "../model-inputs.ts";
import { chosenDevice, chosenSizes, formatCase, kernelFor } from "../settings.ts";

interface BenchFlags extends DeviceFlags {
  readonly runs?: number;
}

const formatTiming = ({ median, fastest, slowest, samples }: Timing): string =>
  `${formatTime(median)} (${formatTime(fastest)} to ${formatTime(slowest)} in ${samples.length} runs)`;

/** A model runs again and again in service, so its weights are left in the cache. */
async function benchModel(file: ModelFile, flags: BenchFlags): Promise<boolean> {
  const device = deviceFor(file, flags);
  const inputs = exampleInputs(file, flags, device);
  const line = await withModel(file, device, flags, async (model) => {
    const queue = await model.prepare(inputs, { outputs: await model.run(inputs) });
    const { length } = (await model.report(inputs)).kernels;
    return `${formatTiming(device.time(queue, { runs: flags.runs }))}, ${length} ${length === 1 ? "launch" : "launches"}`;
  });
  console.log(`${[file.title, ...Object.values(inputs)].join(" ")} on ${device.name}: ${line}`);
  return true;
}

export async function bench(file: string, flags: BenchFlags): Promise<boolean> {
  const model = await openModel(file);
  if (model) return benchModel(model, flags);
  const kernels = await loadKernels(file);
  const device = chosenDevice(flags);
  const flush = flushFor(device);
  for (const exported of kernels) {
    const sizes = chosenSizes(exported.kernel, flags);
    const args = exampleCall(exported.kernel, sizes, device);
    const kernel = kernelFor(exported, flags, args, device);
    const timing = device.time(() => kernel(args, device), { runs: flags.runs, flush });

    const tensors = Object.values(args).filter((argument) => argument instanceof Tensor);
    const bytes = tensors.reduce((sum, { size, dtype }) => sum + (size * dtype.bits) / 8, 0);
    const flops = kernel.options.flops?.(sizes);
    const rate = (amount: number, unit: string): string =>
      `${Number(((amount / timing.median) * 1e3).toPrecision(3))} ${unit}`;
    const figures = [
      formatTiming(timing),
      ...(flops === undefined ? [] : [rate(flops / 1e12, "TFLOP/s")]),
      rate(bytes / 1e9, "GB/s"),
    ];
    console.log(`${formatCase(exported.name, sizes)} on ${device.name}: ${figures.join(", ")}`);
  }
  return true;
}
