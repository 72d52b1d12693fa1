import { Tensor } from "@core/runtime";
import { exampleCall } from "../../example.ts";
import { flushFor } from "../../flush.ts";
import type { DeviceFlags } from "../flags.ts";
import { loadKernels } from "../kernel-file.ts";
import { chosenDevice, chosenSizes, formatCase, formatTime, kernelFor } from "../settings.ts";

interface BenchFlags extends DeviceFlags {
  readonly runs?: number;
}

export async function bench(file: string, flags: BenchFlags): Promise<boolean> {
  const kernels = await loadKernels(file);
  const device = chosenDevice(flags);
  const flush = flushFor(device);
  for (const exported of kernels) {
    const sizes = chosenSizes(exported.kernel, flags);
    const args = exampleCall(exported.kernel, sizes, device);
    const kernel = kernelFor(exported, flags, args, device);
    const { median, fastest, slowest, samples } = device.time(() => kernel(args, device), { runs: flags.runs, flush });

    const tensors = Object.values(args).filter((argument) => argument instanceof Tensor);
    const bytes = tensors.reduce((sum, { size, dtype }) => sum + (size * dtype.bits) / 8, 0);
    const flops = kernel.options.flops?.(sizes);
    const rate = (amount: number, unit: string): string =>
      `${Number(((amount / median) * 1e3).toPrecision(3))} ${unit}`;
    const figures = [
      `${formatTime(median)} (${formatTime(fastest)} to ${formatTime(slowest)} in ${samples.length} runs)`,
      ...(flops === undefined ? [] : [rate(flops / 1e12, "TFLOP/s")]),
      rate(bytes / 1e9, "GB/s"),
    ];
    console.log(`${formatCase(exported.name, sizes)} on ${device.name}: ${figures.join(", ")}`);
  }
  return true;
}
