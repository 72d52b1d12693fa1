import { type Storage, Tensor } from "@core/runtime";
import type { KernelArgument } from "../lowering/kernel-argument.ts";
import type { Size } from "../sizes/size.ts";

/** Where a buffer starts. The offset is in bytes. */
export interface Place {
  readonly storage: Storage;
  readonly offset: number;
}

/** What a kernel's program is launched with, given the place of each slot. */
export const launchArguments = (
  { args, sizes }: { readonly args: readonly KernelArgument[]; readonly sizes: readonly Size[] },
  places: readonly Place[],
  of: (size: Size) => number,
): (Tensor | number)[] => [
  ...args.map(({ slot, dtype, shape, strides, offset }) => {
    const start = (places[slot].offset * 8) / dtype.bits + of(offset);
    return new Tensor(places[slot].storage, dtype, shape.map(of), strides.map(of), start);
  }),
  ...sizes.map(of),
];
