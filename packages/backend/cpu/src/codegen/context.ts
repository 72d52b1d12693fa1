/** What is known of each value while one kernel is written. */
import {
  constantOf,
  type DType,
  elementOf,
  type IntegerFacts,
  i32,
  index,
  inexactIndex,
  type Operation,
  type Value,
} from "@core/ir";
import { type ProcessorInfo, rowMajorStrides } from "@core/runtime";
import { block, product } from "@dialect/gpu-layout";
import { Fusion, isView } from "./fusion.ts";
import { type Home, homeOfView, type Stride } from "./homes.ts";
import { literal, mayGrow, valueType } from "./scalars.ts";
import type { Writer } from "./writer.ts";

/** A tensor or a shared buffer. */
export interface Memory extends Home {
  readonly sizes: readonly Stride[];
  /** Of a tensor: the offsets of its lowest element, and past its highest. */
  readonly reach?: readonly [string, string];
  /** Whether nothing writes to it while the kernel runs. */
  readonly isConstant: boolean;
}

/** What the kernels of one file share. */
export interface Unit {
  readonly processor: ProcessorInfo;
  readonly facts: IntegerFacts;
  /** The functions that they call, by name. */
  readonly routines: Map<string, string>;
}

export class Context {
  readonly unit: Unit;
  readonly writer: Writer;
  readonly fusion: Fusion;
  readonly homes = new Map<Value, Home>();
  readonly memories = new Map<Value, Memory>();
  readonly #names = new Map<Value, string>();

  constructor(unit: Unit, writer: Writer, grid: block.GridOp) {
    this.unit = unit;
    this.writer = writer;
    this.fusion = new Fusion(grid);
  }

  /** Of a scalar. */
  nameOf(value: Value): string {
    const [constant, dtype] = [constantOf(value), elementOf(value.type)];
    return constant === undefined
      ? (this.#names.get(value) as string)
      : `((${valueType(dtype)})${literal(constant, dtype)})`;
  }

  name(value: Value, name: string): void {
    this.#names.set(value, name);
  }

  /** The C type of a value's elements. A vector holds twice as many indices if they have 32 bits. */
  typeOf(value: Value): string {
    const dtype = elementOf(value.type);
    return dtype === index && block.isTile(value) && this.unit.facts.fits(value, i32) ? "i32" : valueType(dtype);
  }

  mayBeInexact(op: Operation): boolean {
    if (!mayGrow(op)) return false;
    const { least, greatest } = this.unit.facts.of(op.result);
    return Math.max(-least, greatest) > Number.MAX_SAFE_INTEGER;
  }

  inexact(op: Operation): string {
    return this.writer.refusal(inexactIndex, op);
  }

  /** Row-major, in scratch memory. */
  newHome(dtype: DType, shape: readonly number[], type: string = valueType(dtype)): Home {
    const slot = this.writer.slot(type, product(shape));
    return { dtype, type, pointer: slot.name, strides: rowMajorStrides(shape), slot };
  }

  newHomeFor(tile: Value): Home {
    const { element, shape } = block.tileType(tile);
    return this.newHome(element, shape, this.typeOf(tile));
  }

  /** The home of a tile that is stored, or is a view of one. */
  locate(tile: Value): Home | undefined {
    const [own, op] = [this.homes.get(tile), tile.producer];
    this.writer.touch(own?.slot);
    const source = !own && op && isView(op) ? this.locate(op.operands[0]) : undefined;
    return own ?? (op && source && homeOfView(op, source));
  }
}
