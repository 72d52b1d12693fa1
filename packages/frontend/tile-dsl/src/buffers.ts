/** Shared buffers, and copies between any places. */
import type { DType } from "@core/ir";
import { refuse } from "@core/ir";
import {
  checkDType,
  checkOptions,
  checkShape,
  checkWritable,
  copyWindows,
  here,
  type Operand,
  type ReadOptions,
  read,
  readOptions,
  type Shape,
  sameShape,
  sharedBuffer,
  Traced,
  View,
  write,
} from "@frontend/tracer";
import { Copy } from "./dialect.ts";

/** Copies between two places of one shape, and converts the elements if their types differ. */
export function copy(source: Traced, target: View, options: ReadOptions = {}): void {
  const { fill } = checkOptions(readOptions, options, "a copy");
  if (!(source instanceof Traced && target instanceof Traced)) {
    refuse("T.copy takes a source and a target, both traced", "to store a number, write target.set(0)");
  }
  const [from, to] = [source.toPlacement(), target.toPlacement()];
  checkWritable(to);
  if (!sameShape(source.shape, target.shape)) {
    refuse(`${source} cannot be copied to ${target}, whose shape differs`, "target.set(source) broadcasts");
  }
  const windows = copyWindows(from, to, fill);
  if (windows) {
    here().create(Copy, windows);
  } else {
    write(to, read(from, fill));
  }
}

/** A buffer in shared memory that holds a copy of `source`. It lives to the end of the loop or branch around it. */
export function shared(source: Traced, options?: ReadOptions): View;
/** A buffer in shared memory. Its contents are undefined unless `initial` is given. */
export function shared(dtype: DType, shape: Shape, initial?: Operand): View;
export function shared(first: Traced | DType, second?: ReadOptions | Shape, initial?: Operand): View {
  const isCopy = first instanceof Traced;
  const [dtype, shape] = isCopy ? [first.dtype, first.shape] : [checkDType(first), checkShape(second as Shape)];
  const buffer = new View(sharedBuffer(dtype, shape, isCopy ? first.toPlacement().base.name : undefined));
  if (isCopy) copy(first, buffer, second as ReadOptions | undefined);
  else if (initial !== undefined) buffer.set(initial);
  return buffer;
}
