/** Offsets into tensors. With 32 bits they may wrap, but only for elements that are outside, and so never touched. */
import { arithmetic, type Builder, type Value } from "@core/ir";
import { globalRun } from "../../../analysis/windows.ts";
import { Atomic, LoadGlobal, StoreGlobal } from "../../../ir/thread/ops.ts";
import type { Coordinates, Layout } from "../../../layout/layout.ts";
import { type Context, pick, pickRun } from "./context.ts";
import { isFirstCopy } from "./digits.ts";
import {
  type Accessor,
  assemble,
  firstElement,
  inBase,
  insideTest,
  memoised,
  type Place,
  recast,
  runsOf,
  runType,
  storedAs,
} from "./places.ts";

export function tensorOffset(builder: Builder, context: Context, tensor: Value, coordinates: readonly Value[]): Value {
  const { add, mul, cast, number } = arithmetic(builder);
  const type = context.offsetType(tensor);
  return coordinates.reduce(
    (total, at, axis) => add(total, mul(cast(at, type), context.stride(tensor, axis))),
    number(0, type),
  );
}

export interface GlobalAddresses {
  /** The axis along which elements are neighbours, and how many of them one access may take. */
  readonly axis: number;
  readonly length: number;
  offset(step: Coordinates): Value;
  mask(step: Coordinates): Value | undefined;
}

export function globalAddresses(
  builder: Builder,
  context: Context,
  place: Place,
  layout: Layout,
  onlyIf?: Value,
): GlobalAddresses {
  const { add, mul } = arithmetic(builder);
  const tensor = place.window.base;
  const first = firstElement(builder, context, place, layout);
  const start = tensorOffset(builder, context, tensor, first);
  const strides = first.map((_, axis) => {
    const stride = context.stride(tensor, axis);
    return memoised((distance) => (typeof stride === "number" || distance === 0 ? distance : mul(stride, distance)));
  });
  const { axis, run } = globalRun(place.window);
  return {
    axis,
    length: run === 1 ? 1 : Math.min(run, layout.run(axis)),
    offset: (step) =>
      inBase(place, step).reduce((total, distance, along) => add(total, strides[along](distance)), start),
    mask: insideTest(builder, context, place, () => first, onlyIf),
  };
}

export function globalAccessor(builder: Builder, context: Context, place: Place, layout: Layout): Accessor {
  const tensor = place.window.base;
  return {
    load(fill) {
      const { axis, length, offset, mask } = globalAddresses(builder, context, place, layout);
      const runs = runsOf(layout, axis, length);
      const loaded = runs.map((run) =>
        builder.value(
          LoadGlobal,
          { tensor, offset: offset(run.step), mask: mask(run.step), fill },
          runType(place.element, run),
        ),
      );
      return assemble(builder, place.element, runs, loaded);
    },
    store(tile) {
      const { axis, length, offset, mask } = globalAddresses(
        builder,
        context,
        place,
        layout,
        isFirstCopy(builder, context, layout),
      );
      const stored = recast(builder, tile, storedAs(place.element));
      for (const { step, registers } of runsOf(layout, axis, length)) {
        builder.create(StoreGlobal, {
          tensor,
          offset: offset(step),
          value: pick(builder, [stored], registers),
          mask: mask(step),
        });
      }
    },
  };
}

export function addAtomically(builder: Builder, context: Context, place: Place, layout: Layout, tile: Value): void {
  const { axis, length, offset, mask } = globalAddresses(
    builder,
    context,
    place,
    layout,
    isFirstCopy(builder, context, layout),
  );
  for (const { step, registers } of runsOf(
    layout,
    axis,
    Math.min(length, context.target.longestAtomicSum?.(place.element) ?? 1),
  )) {
    const fields = {
      offset: offset(step),
      mask: arithmetic(builder).all([mask(step)]),
      value: pickRun(builder, tile, registers),
    };
    builder.create(Atomic, { tensor: place.window.base, ...fields, kind: "add", order: "relaxed", scope: "device" });
  }
}
