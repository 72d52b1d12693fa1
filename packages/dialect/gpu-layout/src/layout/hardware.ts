/** What a layout in shared memory must suit: the banks, and the instructions that move matrices. */
import type { Builder, DType, Value } from "@core/ir";
import type { Input } from "./layout.ts";

/** Shared memory serves as many lanes at once as could fill its banks. They are neighbours, but for `wideLoadLanes`. */
export interface Banks {
  /** All the banks once. */
  readonly cycleBytes: number;
  /** In a load of 16 bytes a lane, those are served together whose numbers differ by an XOR of these. */
  readonly wideLoadLanes?: readonly number[];
}

/** One bit of a lane's or a register's number. */
export type HardwareBit = readonly [input: Input, bit: number];

/** An instruction that moves small matrices between shared memory and a warp's registers, each lane naming one row. */
export interface MatrixMove {
  readonly elementBits: number;
  /** The bits that count elements along a row, which are neighbours in memory. */
  readonly alongRow: readonly HardwareBit[];
  /** The bits that count a matrix's rows. Higher register bits count matrices. Lane `i` gives the address of row `i`. */
  readonly acrossRows: readonly HardwareBit[];
  readonly mostMatrices: number;
  load(builder: Builder, address: Value, matrices: number, element: DType): Value;
  store?(builder: Builder, address: Value, value: Value): void;
}
