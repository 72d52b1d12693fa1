import { exportHip, hipTarget, hipTargetNames } from "@backend/hip";
import type { Declarations, Kernel, SizesOf } from "@frontend/tracer";
import { programOf } from "../kernel-text.ts";

/** The names of the targets, such as `gfx942`. */
export const hipTargets: readonly string[] = hipTargetNames;

/**
 * A kernel and its C launcher as one file for hipcc, as `tilewright compile --output FILE.hip` writes it. It needs no card and no
 * compiler. `sizes` must give the static sizes.
 */
export function hipSource<P extends Declarations>(
  kernel: Kernel<P>,
  target: string,
  sizes?: Partial<SizesOf<P>>,
): string {
  const known = hipTarget(target);
  return exportHip(programOf(kernel, known, sizes), known);
}
