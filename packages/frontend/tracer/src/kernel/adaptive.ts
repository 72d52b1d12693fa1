/** One kernel to its callers, and one of several underneath, by the sizes of each call. */
import { type Device, type TargetInfo, Tensor } from "@core/runtime";
import { asKernel, type Kernel, keyOfTarget } from "./kernel.ts";
import type { KernelOptions, SizesOf } from "./kernel-options.ts";
import type { Arguments, Declarations } from "./parameters.ts";
import { sizesIn } from "./reference.ts";

/** So many sets of sizes keep their choice. */
const mostRemembered = 1024;

/**
 * Each call runs `make(choose(sizes, target))`, which is made once for each choice. A choice is plain data. `make()` serves
 * where the sizes are not known, and all must have the same parameters and results.
 */
export function adaptive<P extends Declarations, Choice>(
  choose: (sizes: SizesOf<P>, target: TargetInfo) => Choice,
  make: (choice?: Choice) => Kernel<P>,
): Kernel<P> {
  const general = make();
  const { signature, options } = general;
  const [byChoice, bySizes] = [new Map<string, Kernel<P>>(), new Map<string, Kernel<P>>()];

  function atSizes(target: TargetInfo, sizes: Readonly<Record<string, number>> = {}): Kernel<P> {
    const key = `${keyOfTarget(target)} ${signature.sizes.map((name) => sizes[name])}`;
    const known = bySizes.get(key);
    if (known) return known;
    if (!signature.sizes.every((name) => sizes[name] > 0)) return general;
    const choice = choose(sizes as SizesOf<P>, target);
    const chosen = byChoice.get(JSON.stringify(choice)) ?? make(choice);
    byChoice.set(JSON.stringify(choice), chosen);
    if (bySizes.size === mostRemembered) bySizes.clear();
    bySizes.set(key, chosen);
    return chosen;
  }

  /** Arguments that make no sense go to the general kernel, which says so. */
  function forCall(args: Arguments<P>, device?: Device): Kernel<P> {
    const given = (args ?? {}) as Arguments<Declarations>;
    const target = (device ?? Object.values(given).find((argument) => argument instanceof Tensor)?.device)?.target;
    return target ? atSizes(target, sizesIn(general, given)) : general;
  }

  return asKernel((args, device) => forCall(args, device)(args, device), {
    signature,
    options,
    executable: (args, device) => forCall(args, device).executable(args, device),
    executableAsync: (args, device) => forCall(args, device).executableAsync(args, device),
    trace: (target, sizes) => atSizes(target, sizes).trace(target, sizes),
    program: (target, sizes) => atSizes(target, sizes).program(target, sizes),
    withOptions: (changes: KernelOptions<P>) =>
      adaptive(choose, (choice?: Choice) => make(choice).withOptions(changes)),
  });
}
