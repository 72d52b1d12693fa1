import { type Storage, Tensor } from "@core/runtime";
import type { KernelArgument } from "../lowering/kernel-argument.ts";
import type { Size } from "../sizes/size.ts";

/** Where a buffer starts. The offset is in bytes. */
export interface Place {
  readonly storage: Storage;
  readonly offset: number;
}

export type Arguments = readonly (Tensor | number)[];

/** What a kernel's program is launched with at some sizes, given the place of each slot. Its launches share all but those. */
export function argumentsAt(
  { args, sizes }: { readonly args: readonly KernelArgument[]; readonly sizes: readonly Size[] },
  of: (size: Size) => number,
): (placeOf: (slot: number) => Place) => Arguments {
  const starts = args.map(({ offset }) => of(offset));
  let last = [...args.map((): Tensor | number => 0), ...sizes.map(of)];
  return (placeOf) => {
    const values = last.slice();
    for (let at = 0; at < args.length; at++) {
      const { slot, dtype, shape, strides } = args[at];
      const { storage, offset } = placeOf(slot);
      const like = values[at];
      const start = (offset * 8) / dtype.bits + starts[at];
      values[at] =
        typeof like === "number"
          ? new Tensor(storage, dtype, shape.map(of), strides.map(of), start)
          : like.movedTo(storage, start);
    }
    last = values;
    return values;
  };
}
