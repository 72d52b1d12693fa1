import type { DType } from "@core/ir";
import { refuseSubscripts } from "@frontend/tracer";
import type { ArrayType } from "../dialect/types.ts";
import { pinned, pinnedAll } from "../sizes/decisions.ts";
import type { Shape } from "../sizes/shape.ts";
import type { Size } from "../sizes/size.ts";
import { describeShape } from "./shapes.ts";

/** What a `GraphValue` says of itself, with nothing traced. */
export abstract class Sized<D extends DType> {
  readonly dtype: D;
  /** Its shape, in which an extent may be a free size. */
  readonly sizes: Shape;
  /** The number of its elements, which may be a free size. */
  readonly count: Size;
  readonly rank: number;

  /** @internal */
  constructor({ element, shape, size }: ArrayType) {
    this.dtype = element as D;
    this.sizes = shape;
    this.count = size;
    this.rank = shape.length;
  }

  /** Its shape as numbers. A graph that reads a free size so is compiled again for each value of it. */
  get shape(): readonly number[] {
    return pinnedAll(this.sizes);
  }

  /** The number of its elements. It fixes any free size, as `shape` does. */
  get size(): number {
    return pinned(this.count);
  }

  toString(): string {
    return this.dtype.name + describeShape(this.sizes);
  }
}

refuseSubscripts(
  Sized.prototype,
  "a graph's array",
  "write x.slice(0, i, i + 1), x.gather(0, indices) or x.scatter(indices, updates)",
);
