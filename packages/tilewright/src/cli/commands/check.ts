import { type CheckResults, checkingDevice, formatCheckResults } from "@backend/cpu";
import { exampleArguments, type Kernel } from "@frontend/tracer";
import { backendFor } from "../../backends.ts";
import type { Sizes } from "../../example.ts";
import type { TargetFlags } from "../flags.ts";
import { loadKernels } from "../kernel-file.ts";
import { configured, exampleSizes, formatCase } from "../settings.ts";

interface CheckFlags extends TargetFlags {
  readonly orders: number;
}

/** Bank conflicts and uncoalesced accesses are printed too, but only a finding fails the check. */
export async function check(file: string, flags: CheckFlags): Promise<boolean> {
  let isClean = true;
  for (const exported of await loadKernels(file)) {
    const kernel = configured(exported.kernel, flags);
    for (const sizes of exampleSizes(kernel, flags)) {
      const results = simulate(kernel, sizes, flags);
      const text = formatCheckResults(results);
      console.log(
        `${formatCase(exported.name, sizes)} on ${flags.target}:${text.includes("\n") ? `\n${text}\n` : ` ${text}`}`,
      );
      isClean &&= results.findings.length === 0;
    }
  }
  return isClean;
}

/** The results of the first order of warps that shows a fault, or else of the last. */
function simulate(kernel: Kernel, sizes: Sizes, { target: targetName, orders }: CheckFlags): CheckResults {
  const backend = backendFor(targetName);
  const target = backend.target(targetName);
  for (let seed = 0; ; seed++) {
    const device = checkingDevice(target, backend.instructionSet(target), { seed });
    // The call allocates the outputs, so that reading one before it is written is found.
    kernel(exampleArguments(kernel, sizes, device), device);
    if (device.results.findings.length > 0 || seed + 1 === orders) return device.results;
  }
}
