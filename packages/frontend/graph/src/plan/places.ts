import { type Storage, Tensor } from "@core/runtime";
import type { KernelArgument } from "../lowering/kernel-argument.ts";
import type { Size } from "../sizes/size.ts";

/** Where a buffer starts. The offset is in bytes. */
export interface Place {
  readonly storage: Storage;
  readonly offset: number;
}

/** What a kernel's program is launched with, given the place of each slot. `earlier` is that of another launch at these sizes. */
export function launchArguments(
  { args, sizes }: { readonly args: readonly KernelArgument[]; readonly sizes: readonly Size[] },
  places: readonly Place[],
  of: (size: Size) => number,
  earlier?: readonly (Tensor | number)[],
): (Tensor | number)[] {
  const values: (Tensor | number)[] = [];
  for (const { slot, dtype, shape, strides, offset } of args) {
    const { storage } = places[slot];
    const like = earlier?.[values.length] as Tensor | undefined;
    const start = (places[slot].offset * 8) / dtype.bits + of(offset);
    values.push(like?.movedTo(storage, start) ?? new Tensor(storage, dtype, shape.map(of), strides.map(of), start));
  }
  for (const size of sizes) values.push(earlier?.[values.length] ?? of(size));
  return values;
}
