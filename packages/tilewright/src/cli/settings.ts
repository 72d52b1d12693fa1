/** What the shared flags mean. */
import { Refusal } from "@core/ir";
import { type Device, withDerivedSizes } from "@core/runtime";
import type { Kernel } from "@frontend/tracer";
import { chooseDevice } from "../devices.ts";
import type { Call, Sizes } from "../example.ts";
import { type DeviceFlags, type KernelFlags, suggestion } from "./flags.ts";
import type { ExportedKernel } from "./kernel-file.ts";

export const chosenDevice = ({ device }: DeviceFlags): Device =>
  chooseDevice(device, (message) => console.error(`note: ${message}`));

export function configured<Subject extends { withOptions(options: { fastMath: boolean }): Subject }>(
  subject: Subject,
  flags: KernelFlags,
): Subject {
  const { fastMath, tune, input } = flags;
  if (input) throw new Refusal("only run takes --input for a kernel");
  const precision = (["fp16", "bf16", "tf32"] as const).find((name) => flags[name]);
  if (precision)
    throw new Refusal(`--${precision} is for models`, { notes: ["a kernel states its own element types"] });
  if (tune) throw new Refusal("--tune is for models", { notes: ["tilewright tune searches a kernel's options"] });
  return fastMath ? subject.withOptions({ fastMath }) : subject;
}

/** The kernel to call with these arguments: of a tunable, the one that `tune` stored for them. */
export function kernelFor({ kernel, tunable }: ExportedKernel, flags: KernelFlags, args: Call, device: Device): Kernel {
  return tunable ? configured(tunable, flags).kernelFor(args, device) : configured(kernel, flags);
}

export function checkSizeNames(owner: string, sizes: readonly string[], dim: ReadonlyMap<string, number>): void {
  const unknown = [...dim.keys()].find((size) => !sizes.includes(size));
  if (unknown === undefined) return;
  throw new Refusal(`${owner} has no size named ${unknown}`, {
    notes: [sizes.length > 0 ? `its sizes are ${sizes.join(", ")}` : "it names none"],
  });
}

/** The sizes that `--dim` states. */
export function statedSizes({ signature: { name, sizes } }: Kernel, { dim = new Map() }: KernelFlags): Sizes {
  checkSizeNames(name, sizes, dim);
  return Object.fromEntries(dim);
}

/** The stated sizes, and the first example's for the rest. */
export function chosenSizes(kernel: Kernel, flags: KernelFlags, needed = kernel.signature.sizes): Sizes {
  const sizes = withDerivedSizes(kernel.signature, { ...kernel.options.examples?.[0], ...statedSizes(kernel, flags) });
  const missing = needed.filter((size) => sizes[size] === undefined);
  if (missing.length === 0) return sizes;
  throw new Refusal(`${kernel.signature.name} has no value for ${missing.join(", ")}`, {
    notes: [
      `add ${missing.map((size) => suggestion("--dim", size, "N")).join(" ")}, or give the kernel the option examples`,
    ],
  });
}

/** The kernel's examples, unless `--dim` asks for other sizes. */
export function exampleSizes(kernel: Kernel, flags: KernelFlags): readonly Sizes[] {
  const { examples = [] } = kernel.options;
  return flags.dim || examples.length === 0 ? [chosenSizes(kernel, flags)] : examples;
}

export const formatCase = (name: string, sizes: Sizes): string =>
  [name, ...Object.entries(sizes).map((entry) => entry.join("="))].join(" ");
