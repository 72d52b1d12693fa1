import { SimulationFault } from "@backend/cpu";
import { type DType, isFloat, Refusal } from "@core/ir";
import { type Comparison, compareTensors, type Device, type Tensor, type Tolerance } from "@core/runtime";
import type { NamedTensors } from "@frontend/graph";
import { compareWithReference, type Kernel } from "@frontend/tracer";
import { exampleCall, faultIn, type Sizes, withReference } from "../../example.ts";
import type { DeviceFlags } from "../flags.ts";
import { loadKernels } from "../kernel-file.ts";
import { type ModelFile, openModel, withModel } from "../model-file.ts";
import { trialsOf } from "../model-inputs.ts";
import { chosenDevice, configured, exampleSizes, formatCase } from "../settings.ts";

export async function verify(files: readonly string[], flags: DeviceFlags): Promise<boolean> {
  const device = chosenDevice(flags);
  const counts = { passed: 0, failed: 0 };

  function record(title: string, { passed, detail }: Verdict): void {
    console.log(`${passed ? "PASS" : "FAIL"} ${title}: ${detail}`);
    counts[passed ? "passed" : "failed"]++;
  }

  /** A refusal, or a fault that the simulator finds, fails its own case, and the others still run. */
  async function attempt(title: string, work: () => void | Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof SimulationFault)) throw error;
      const [reason, ...more] = error.message.split("\n");
      console.log(`${error instanceof Refusal ? "REFUSED" : "FAIL"} ${title}: ${reason}`);
      if (more.length > 0) console.error(`error: ${error.message}`);
      counts.failed++;
    }
  }

  async function verifyKernel(name: string, exported: Kernel): Promise<void> {
    const kernel = withReference(configured(exported, flags), device);
    for (const sizes of exampleSizes(kernel, flags)) {
      const title = `${formatCase(name, sizes)} on ${device.name}`;
      await attempt(title, () => record(title, judge(kernel, sizes, device)));
    }
  }

  async function verifyModel(file: ModelFile): Promise<void> {
    if (file.report)
      throw new Refusal("a compiled model holds nothing to compare with", {
        notes: ["verify the model that it was made from"],
      });
    await withModel(file, device, flags, async (model) => {
      for (const { label, inputs, expected } of trialsOf(file, flags, device)) {
        const title = `${label} on ${device.name}`;
        await attempt(title, async () => record(title, judgeOutputs(await model.run(inputs), expected(), flags)));
      }
    });
  }

  for (const file of files) {
    await attempt(file, async () => {
      const model = await openModel(file);
      if (model) return verifyModel(model);
      for (const { name, kernel } of await loadKernels(file)) await attempt(name, () => verifyKernel(name, kernel));
    });
  }
  console.log(`${counts.passed} passed, ${counts.failed} failed`);
  return counts.failed === 0;
}

interface Verdict {
  readonly passed: boolean;
  readonly detail: string;
}

function modelTolerance(dtype: DType, { fp16, bf16, tf32 }: DeviceFlags): Tolerance {
  if (!isFloat(dtype)) return {};
  // Every activation then has three bits fewer than with --fp16.
  if (bf16) return { rtol: 8e-2, atol: 8e-2 };
  if (dtype.name === "bf16") return { rtol: 2e-2, atol: 2e-2 };
  return fp16 || tf32 || dtype.bits < 32 ? { rtol: 1e-2, atol: 1e-2 } : { rtol: 1e-3, atol: 1e-4 };
}

function judgeOutputs(actual: NamedTensors, expected: NamedTensors, flags: DeviceFlags): Verdict {
  const misfit = Object.keys(expected).find((name) => `${actual[name]}` !== `${expected[name]}`);
  if (misfit !== undefined) return { passed: false, detail: `${misfit} is ${actual[misfit]}, not ${expected[misfit]}` };
  return verdictOf(
    Object.entries(expected).map(([name, tensor]) => [
      name,
      compareTensors(actual[name], tensor, modelTolerance(tensor.dtype, flags)),
    ]),
  );
}

function verdictOf(comparisons: readonly (readonly [name: string, Comparison])[]): Verdict {
  const faults = comparisons.flatMap(([name, comparison]) => faultIn(name, comparison) ?? []);
  const error = worst(
    comparisons.map(([, comparison]) => comparison),
    "worstAbsoluteError",
  );
  return { passed: faults.length === 0, detail: faults.join("; ") || `largest error ${error}` };
}

interface Trial extends Verdict {
  readonly outputs: readonly Tensor[];
}

/** A kernel that uses fast math must pass without it too, and the verdict says how far the two results lie apart. */
function judge(kernel: Kernel, sizes: Sizes, device: Device): Verdict {
  const asWritten = trial(kernel, sizes, device);
  if (!kernel.options.fastMath) return asWritten;
  const exact = trial(kernel.withOptions({ fastMath: false }), sizes, device);
  const drifts = asWritten.outputs.map((output, at) => compareTensors(output, exact.outputs[at]));
  const drift = `${worst(drifts, "worstAbsoluteError")} absolute, ${worst(drifts, "worstRelativeError")} relative`;
  return {
    passed: exact.passed && asWritten.passed,
    detail: `${exact.detail}; with fast math, ${asWritten.detail}; largest drift ${drift}`,
  };
}

function trial(kernel: Kernel, sizes: Sizes, device: Device): Trial {
  const args = exampleCall(kernel, sizes, device);
  const comparisons = compareWithReference(kernel, args, device);
  const outputs = Object.keys(comparisons).map((name) => args[name] as Tensor);
  return { ...verdictOf(Object.entries(comparisons)), outputs };
}

function worst(comparisons: readonly Comparison[], measure: "worstAbsoluteError" | "worstRelativeError"): string {
  const error = Math.max(0, ...comparisons.map((comparison) => comparison[measure]));
  return error === 0 ? "0" : error.toExponential(1);
}
