/** The block language, in the manner of Triton: the tracer's own words, on pointers and descriptors. */

import {
  Builder,
  checkAxis,
  constant,
  type DType,
  eliminateCommonSubexpressions,
  flow,
  promoteVariables,
  refuse,
  type Value,
} from "@core/ir";
import {
  asynchronous,
  copyToShared,
  Dot,
  Grid,
  type GridOp,
  isGlobal,
  isTile,
  Load,
  Permute,
  type ProgramOp,
  requestedStages,
  SharedType,
} from "@dialect/gpu-layout/block";
import type { Body, Declarations, KernelOptions } from "@frontend/tracer";
import {
  buildWindow,
  currentTrace,
  eliminateDeadCodeButWaits,
  entryPoint,
  hasWindow,
  here,
  iota,
  type Kernel,
  kernelAdvice,
  kernelMaker,
  type Operand,
  overBatch,
  type ProductOptions,
  pipelined,
  productOperands,
  type ScaledProductOptions,
  type Shape,
  scaledProduct,
  scatter,
  Tile,
  Traced,
  typeFor,
  View,
  variable,
  vocabulary,
} from "@frontend/tracer";
import { Descriptor, load, Pointer, PointerVariable } from "./pointer.ts";
import { awaitDots, barriers, checkRoles, role, shared } from "./schedule.ts";

function currentGrid(): GridOp {
  const { owner } = currentTrace().scope.region;
  return (
    (owner.is(Grid) ? owner : owner.enclosing(Grid)) ??
    refuse("only a program has an id", "move this into a loop over B.grid(…)")
  );
}

/** A product reads a shared buffer where it lies. */
function factorOf(factor: Traced): Value {
  const place = factor instanceof View ? factor.toPlacement() : undefined;
  return place?.base.type instanceof SharedType && hasWindow(place) ? buildWindow(place) : factor.toValue();
}

/** a · b + add, summed in f32 (in f64 for f64, and in i32 for integers). */
function dot(a: Traced, b: Traced, options: ProductOptions = {}): Tile {
  const { addend, dtype, ...fields } = productOperands(a, b, options, "B.dot", factorOf);
  const accumulator = addend ?? constant(here(), 0, typeFor(dtype, [a.shape[0], b.shape[1]]));
  return new Tile(here().value(Dot, { ...fields, accumulator }));
}

/** start, start + 1, … below `end`, as a tile of `index`. */
function arange(...bounds: [start: number, end: number]): Tile {
  const [start, end] = bounds;
  if (bounds.length === 2 && bounds.every(Number.isSafeInteger) && start < end) return iota([end - start]).add(start);
  return refuse(
    "B.arange takes two JavaScript integers: a start, and a greater end",
    "write B.arange(0, 128), and then .mul(step) or .add(offset), which may be traced",
  );
}

/** A pointer that a loop may move, with `p.set(p.add(step))`. */
function blockVariable(initial: Pointer): PointerVariable;
/** A variable in registers that starts as a copy of `initial`. */
function blockVariable(initial: Traced): View;
/** A variable in registers. With the shape [] it is a scalar. */
function blockVariable(dtype: DType, shape: Shape, initial?: Operand): View;
function blockVariable(first: Pointer | Traced | DType, shape: Shape = [], initial?: Operand): PointerVariable | View {
  if (first instanceof Pointer) return new PointerVariable(first);
  return first instanceof Traced ? variable(first) : variable(first, shape, initial);
}

/** The words of the block language. */
export const B = vocabulary({
  programId(axis: number): Tile {
    const { body } = currentGrid();
    return new Tile(body.arguments[checkAxis(axis, body.arguments.length)]);
  },
  numPrograms(axis: number): Tile {
    const { extents } = currentGrid();
    return new Tile(extents[checkAxis(axis, extents.length)]);
  },
  arange,
  descriptor: (tensor: Pointer, block: Shape): Descriptor => new Descriptor(tensor, block),
  range: pipelined,
  store: scatter,
  load,
  /** A factor may have a leading batch axis. */
  dot: (a: Traced, b: Traced, options?: ProductOptions): Tile => overBatch(dot)(a, b, options),
  /** `B.dot`, of factors that have a scale for each few terms. */
  scaledDot: (a: Traced, b: Traced, options: ScaledProductOptions): Tile =>
    scaledProduct(a, b, options, dot, "B.scaledDot"),
  variable: blockVariable,

  ...{ role, shared, barriers, awaitDots },
  /** `B.dot`, which may go on reading shared buffers until its result is used, or until `B.awaitDots`. */
  startDot(a: Traced, b: Traced, options?: ProductOptions): Tile {
    const result = dot(a, b, options);
    const op = currentTrace().scope.region.last;
    if (op) asynchronous.set(op, true);
    return result;
  },
});

type BlockBody<P extends Declarations> = (
  parameters: { readonly [Name in keyof P]: P[Name]["role"] extends "scalar" ? Tile : Pointer },
  sizes: Parameters<Body<P>>[1],
) => void;

/** In a loop that states its stages, each block that a descriptor loads comes through shared memory, and so can run ahead. */
function stageLoads(program: ProgramOp): void {
  for (const load of program.findAll(Load)) {
    const stages = load.parent?.is(flow.For) ? requestedStages.of(load.parent) : undefined;
    if (
      typeof stages !== "number" ||
      stages === 1 ||
      !isTile(load.result) ||
      !isGlobal(load.window) ||
      isFactor(load.result)
    )
      continue;
    const builder = Builder.before(load);
    load.replaceWith(builder.value(Load, { window: copyToShared(builder, load.window, load.fill) }, load.result.type));
  }
}

/** The passes stage a product's factors in any loop. */
const isFactor = (tile: Value): boolean =>
  [...tile.users].every((user) => user.is(Dot) || (user.is(Permute) && isFactor(user.result)));

const kernelOfViews = kernelMaker((program) => {
  checkRoles(program);
  stageLoads(program);
  promoteVariables(program);
  eliminateCommonSubexpressions(program);
  eliminateDeadCodeButWaits(program);
}, kernelAdvice("B"));

/** Defines a kernel in the block language. Its body is given a pointer to the first element of each tensor. */
export const blockKernel: <const P extends Declarations>(
  name: string,
  parameters: P,
  body: BlockBody<NoInfer<P>>,
  options?: KernelOptions<NoInfer<P>>,
) => Kernel<P> = entryPoint((name, parameters, body, options) => {
  if (typeof body !== "function") refuse("write blockKernel(name, parameters, body)");
  return kernelOfViews(
    name,
    parameters,
    (given, sizes) => {
      const entries = Object.entries(given).map(([key, value]) => [
        key,
        value instanceof View ? new Pointer(value) : value,
      ]);
      return body(Object.fromEntries(entries), sizes);
    },
    options,
  );
}, "blockKernel");
