/** Where each lane's access goes, for the instructions in which every lane names its own address. */
import { elementOf, i64, type Value } from "@core/ir";
import type { Operands } from "./instruction-set.ts";
import { absent, type Warp } from "./machine.ts";
import type { Memory } from "./memory.ts";

export interface Addressing {
  /** Each lane's address, or `absent`, as `resolve` last found them. */
  readonly addresses: Float64Array;
  /** Finds and checks the addresses, and gives the memory that they are in. */
  resolve(warp: Warp): Memory;
}

export interface AccessShape {
  /** For each lane, which is also the alignment. */
  readonly bytes: number;
  readonly mask?: Value;
  /** Set where only this many of the first lanes give an address. */
  readonly lanes?: number;
}

/** `offset` counts elements of `tensor`, or else bytes of shared memory. */
export function addressing(
  operands: Operands,
  { tensor, offset }: { readonly tensor?: Value; readonly offset: Value },
  { bytes, mask, lanes = operands.waveSize }: AccessShape,
): Addressing {
  const place = tensor && operands.tensor(tensor);
  const offsets = operands.registers(offset);
  const isWide = elementOf(offset.type) === i64;
  const masks = mask && operands.registers(mask);
  const addresses = new Float64Array(operands.waveSize);
  return {
    addresses,
    resolve(warp) {
      const { registers } = warp;
      const span = place === undefined ? warp.block.shared : warp.tensors[place];
      const unit = place === undefined ? 1 : warp.tensors[place].tensor.dtype.bits / 8;
      addresses.fill(absent);
      for (const lane of warp.lanes) {
        if (lane >= lanes || (masks !== undefined && !registers.u8[masks + lane])) continue;
        const units = isWide ? Number(registers.i64[offsets + lane]) : registers.i32[offsets + lane];
        addresses[lane] = warp.locate(span, units * unit, bytes, bytes, lane);
      }
      warp.observer?.request(warp, span.memory, addresses, bytes);
      return span.memory;
    },
  };
}
