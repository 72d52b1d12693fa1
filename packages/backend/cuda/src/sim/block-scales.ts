/** What block scales do to the factors of a product (PTX ISA, "Block Scaling for mma.sync" and "Alternate Floating-Point Data Formats"). */
import { decodingTable, type Instruction, instruction } from "@backend/cpu";
import { elementOf, f8e4m3 } from "@core/ir";
import { ScaledMma } from "../instructions/scaled.ts";
import { accumulate, type Form, formOf, left, right, unpack } from "./fragments.ts";

export interface Scaling {
  /** How many terms an instruction has, and how many scales for those. */
  readonly depth: number;
  readonly count: number;
  /** Undefined for a byte that is no scale. */
  decode(byte: number): number | undefined;
}

const e4m3 = decodingTable(f8e4m3);
const ue8m0 = (byte: number): number => (byte === 0xff ? Number.NaN : 2 ** (byte - 127));
const ue4m3 = (byte: number): number | undefined => (byte < 0x80 ? e4m3[byte] : undefined);
const e2m1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6];

export const scalings: Readonly<Record<string, Scaling>> = {
  mxf8f6f4: { depth: 32, count: 1, decode: ue8m0 },
  mxf4: { depth: 64, count: 2, decode: ue8m0 },
  mxf4nvf4: { depth: 64, count: 4, decode: ue4m3 },
};

export const signedScale = "a scale of ue4m3 has its top bit set";

/**
 * Scales so many lines of `left` or `right`, which have 32 values each. Where the instruction has 64 terms, those are bytes, and become two
 * terms each. False if a scale is none.
 */
export function applyScales(
  factor: Float64Array,
  lines: number,
  { depth, count, decode }: Scaling,
  byteOf: (line: number, scale: number) => number,
): boolean {
  if (depth === 64)
    for (let at = 64 * lines - 1; at >= 0; at--) factor[at] = e2m1[(factor[at >> 1] >> (4 * (at & 1))) & 15];
  for (let line = 0, at = 0; line < lines; line++)
    for (let scale = 0; scale < count; scale++) {
      const value = decode(byteOf(line, scale));
      if (value === undefined) return false;
      for (const end = at + depth / count; at < end; at++) factor[at] *= value;
    }
  return true;
}

/** The form in which the scaled terms are summed. */
export const scaledFormOf = (stored: Form, { depth }: Scaling): Form => ({ ...stored, depth, sums: "f32" });

/** As CUTLASS's traits have it: lane 4g gives the scales of row g and of column g, and lane 4g + 1 those of row g + 8. */
export const scaledMma: Instruction = instruction(ScaledMma, (op, operands) => {
  const [a, b, c, rows, columns, d] = [...op.operands, op.result].map((value) => operands.registers(value));
  const [stored, scaling] = [formOf(elementOf(op.a.type)), scalings[op.kind]];
  const form = scaledFormOf(stored, scaling);
  return (warp) => {
    warp.requireAllLanes();
    const { registers } = warp;
    unpack("a", stored, registers, a);
    unpack("b", stored, registers, b);
    const isSound =
      applyScales(left, 16, scaling, (row, byte) => registers.u8[rows + 4 * (4 * (row & 7) + (row >> 3)) + byte]) &&
      applyScales(right, 8, scaling, (column, byte) => registers.u8[columns + 16 * column + byte]);
    if (!isSound) warp.fault("illegal", signedScale);
    registers.u32.copyWithin(d, c, c + 16 * 8);
    accumulate(form, registers, d, 8);
  };
});
