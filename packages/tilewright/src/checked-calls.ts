/** A tuner's winner has been compared with the default on one call. It may be wrong for another, or refuse it. */
import { type Device, Tensor } from "@core/runtime";
import { asKernel, type Kernel, sizesIn } from "@frontend/tracer";
import type { Call } from "./example.ts";

/** A contiguous, aligned tensor is described as an output that is left out is. */
function placementOf({ isContiguous, strides, byteOffset }: Tensor): string {
  return (isContiguous ? "" : `[${strides}]`) + (byteOffset % 16 === 0 ? "" : `+${byteOffset % 16}`);
}

/** All that a kernel can tell of a call, but for what its tensors hold: "scale=2 b=[1,64] M=64 N=64". */
export function describeCall(kernel: Kernel, args: Call): string {
  const { parameters, sizes } = kernel.signature;
  const extents = sizesIn(kernel, args);
  const given = parameters.flatMap(({ name }) => {
    const text = args[name] instanceof Tensor ? placementOf(args[name]) : `${args[name] ?? ""}`;
    return text ? `${name}=${text}` : [];
  });
  return [...given, ...sizes.map((size) => `${size}=${extents[size]}`)].join(" ");
}

export const deviceOf = (args: Call): Device | undefined =>
  Object.values(args).find((argument) => argument instanceof Tensor)?.device;

/** One kernel that is `winner` for calls like `args`, and `untuned` for all others. */
export function onlyFor(args: Call, device: Device, winner: Kernel, untuned: Kernel): Kernel {
  return choosing(describeCall(untuned, args), sizesIn(untuned, args), device, winner, untuned);
}

function choosing(
  call: string,
  extents: Readonly<Record<string, number>>,
  home: Device,
  winner: Kernel,
  untuned: Kernel,
): Kernel {
  const forCall = (args: Call, device?: Device): Kernel =>
    args && (device ?? deviceOf(args))?.target.name === home.target.name && describeCall(untuned, args) === call
      ? winner
      : untuned;
  const atSizes = (sizes: Readonly<Record<string, number>> = {}): Kernel =>
    Object.entries(extents).every(([name, extent]) => (sizes[name] ?? extent) === extent) ? winner : untuned;
  return asKernel((args, device) => forCall(args, device)(args, device), {
    signature: winner.signature,
    options: winner.options,
    executable: (args, device) => forCall(args, device).executable(args, device),
    executableAsync: (args, device) => forCall(args, device).executableAsync(args, device),
    trace: (target, sizes) => atSizes(sizes).trace(target, sizes),
    program: (target, sizes) => atSizes(sizes).program(target, sizes),
    withOptions: (changes) => choosing(call, extents, home, winner.withOptions(changes), untuned.withOptions(changes)),
  });
}
