/** The groups around a product: the library writes the loops, and calls back for what is fused in. */

import { type DType, elementOf, f32, type Operation, type Value } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import type { block } from "@dialect/gpu-layout";
import {
  declarations,
  here,
  type Index,
  type KernelLibrary,
  type MatmulShape,
  type Matrices,
  type Splitting,
  Tile,
  type TilePlace,
  type View,
} from "@frontend/tracer";
import {
  Attend,
  type AttendOp,
  Convolution,
  groupsOf,
  isDepthwise,
  isProduct,
  isSplit,
  type KernelOp,
  Matmul,
  Panels,
  queriesOfReach,
} from "../dialect/ops.ts";
import { partCount, partScale, partsOf } from "../dialect/parts.ts";
import { Position, ravel } from "../dialect/position.ts";
import { asScaling } from "../dialect/scaling.ts";
import { ArrayType, arrayType } from "../dialect/types.ts";
import {
  asOneTensor,
  type Batched,
  type Destination,
  destinationOf,
  type Factor,
  factorsIn,
  outputOf,
} from "../fusion/memory-views.ts";
import { sourceInKernel } from "../fusion/prologue.ts";
import { estimateOf, isBelow, pinned, pinnedAll } from "../sizes/decisions.ts";
import { isLong, type Shape, stridesOf } from "../sizes/shape.ts";
import { isNumber, productOf, type Size, times } from "../sizes/size.ts";
import { TileElements } from "./elements.ts";
import { checkArguments, checksIn, flatArgument, type KernelArgument, roleOf } from "./kernel-argument.ts";
import { KernelSizes } from "./kernel-sizes.ts";
import type { LoweredKernel } from "./lower-kernel.ts";
import { factorsByTap, isUnfolded } from "./unfolding.ts";

const batchedArgument = (slot: number, dtype: DType, place: Batched): KernelArgument => ({
  slot,
  dtype,
  ...asOneTensor(place),
});

/** Images as a matrix with a row for each pixel, if those are evenly spaced. */
function byPixels(images: Batched): Batched | undefined {
  const { shape, strides } = images;
  const counts = stridesOf(shape.slice(0, 3));
  const axes = [0, 1, 2].filter((axis) => isLong(shape[axis]));
  const step = strides[axes.at(-1) ?? 2];
  if (axes.some((axis) => strides[axis] !== times(step, counts[axis]))) return undefined;
  return { ...images, shape: [times(counts[0], shape[0]), shape[3]], strides: [step, strides[3]] };
}

/** Where a product finds its factors, and puts its result. A convolution that only mixes each pixel's channels gets a matmul's. */
function placesFor(product: Operation, factors: readonly Batched[], output: Batched): readonly Batched[] {
  if (!product.is(Convolution)) return [...factors, output];
  const [[images, filters], pixels, out] = [factors, byPixels(factors[0]), byPixels(output)];
  const keepsPixels = (axis: number): boolean =>
    arrayType(product.filters).shape[axis + 1] === 1 &&
    product.strides[axis] === 1 &&
    product.before[axis] === 0 &&
    product.after[axis] === 0;
  if (!pixels || !out || groupsOf(product) > 1 || ![0, 1].every(keepsPixels)) return [images, filters, out ?? output];
  if (product.filters.definedBy(Panels)) return [pixels, filters, out];
  const ends = (values: readonly Size[]): Size[] => [
    ...values.slice(0, -4),
    ...values.slice(-1),
    ...values.slice(-4, -3),
  ];
  return [pixels, { ...filters, shape: ends(filters.shape), strides: ends(filters.strides) }, out];
}

/** A size as the library takes it. */
type IndexOf = (size: Size) => Index;

function scalarAt({ terms, constant }: Position, batch: Tile, indexOf: IndexOf): Tile {
  const start = batch.mul(0).add(indexOf(constant));
  return terms.reduce((total, [atom, coefficient]) => {
    if (atom.kind === "variable" || atom.kind === "assumed") return total.add(batch.mul(indexOf(coefficient)));
    const inner = scalarAt(atom.of, batch, indexOf);
    const [quotient, remainder] = isBelow(atom.of.least, 0)
      ? (["floorDiv", "mod"] as const)
      : (["div", "rem"] as const);
    return total.add(
      inner[atom.kind === "quotient" ? quotient : remainder](indexOf(atom.by)).mul(indexOf(coefficient)),
    );
  }, start);
}

const matricesOf =
  (view: View, { starts }: Batched, indexOf: IndexOf): Matrices =>
  (batch) =>
    view.at(...starts.map(([atom]) => scalarAt(Position.of(atom).minus(atom.least), batch, indexOf)));

/** The value before any positive factors, and their product. */
function unscaled(value: Value): [Value, number] {
  const [scaled, factor = 0] = asScaling(value) ?? [];
  if (!scaled || factor < 0 || elementOf(value.type) !== f32) return [value, 1];
  const [inner, scale] = unscaled(scaled);
  return [inner, scale * factor];
}

/** A value that a product reads or gives, as so many matrices of so many rows and columns. */
function matrixSides(product: Operation, value: Value): [Size, Size, Size] {
  const { shape } = arrayType(value);
  const [others, [rows, columns]] = [productOf(shape.slice(0, -2)), shape.slice(-2)];
  return product.is(Convolution) ? [1, times(others, rows), columns] : [others, rows, columns];
}

/** A kernel's products, and where in memory they read and write. */
interface Group {
  readonly products: readonly Operation[];
  readonly last: Operation;
  /** The array from which a prologue computes the left factor. */
  readonly source: Value | undefined;
  readonly factors: readonly Factor[];
  readonly destination: Destination;
  readonly output: Batched;
  /** Those of the factors, and then of the result. */
  readonly places: readonly Batched[];
}

function groupOf(kernel: KernelOp): Group {
  const products = kernel.body.operations.filter(isProduct);
  const last = products[products.length - 1];
  const destination = destinationOf(kernel.body.terminator.operands[0]);
  const source = products.length === 1 ? sourceInKernel(last) : undefined;
  const factors = products.flatMap((product) => factorsIn(product, source));
  const output = outputOf(last, destination) as Batched;
  return { products, last, source, factors, destination, output, places: placesFor(last, factors, output) };
}

const depthOf = ({ places: [{ shape }] }: Group): Size => shape[shape.length - 1];

const splitting: Splitting = {
  scale: partScale,
  partsOf: (left) => partsOf(here(), left.toValue()).map((part) => new Tile(part)),
};

/** How many taps a convolution has, if it is taken as a matrix product for each. */
function segmentsOf({ last, source, factors, places }: Group, target: TargetInfo): number | undefined {
  if (!last.is(Convolution) || source || places[0].shape.length === 2 || places[2].shape.length !== 2) return undefined;
  const images = batchedArgument(0, elementOf(factors[0].buffer.type), places[0]);
  return isUnfolded(last, images, target) ? pinned(productOf(arrayType(last.filters).shape.slice(1, 3))) : undefined;
}

/** Undefined for attention, and for a convolution that is no matrix product. */
function matmulShapeOf(group: Group, target: TargetInfo): MatmulShape | undefined {
  const [{ products, last, source, factors, places }, segments] = [group, segmentsOf(group, target)];
  if (last.is(Attend) || (places[0].shape.length !== 2 && !segments)) return undefined;
  const [batches, rows, columns] = matrixSides(last, products[0].result);
  const [left, dtype] = factors.map(({ buffer }) => elementOf(buffer.type));
  const sizes = [estimateOf(rows), estimateOf(columns), estimateOf(depthOf(group))] as const;
  const parts = isSplit(last) ? partCount : undefined;
  const isResidual = (buffer: Value): boolean =>
    arrayType(buffer).size === arrayType(last.result).size && factors.every((factor) => factor.buffer !== buffer);
  return {
    dtype,
    batches: estimateOf(batches),
    sizes,
    segments,
    rights: products.length,
    preparedFrom: source || parts ? left : undefined,
    parts,
    isRightAlongN: !segments && places[1].strides.at(-1) === 1,
    loadsTile: last.region.arguments.some(isResidual),
  };
}

/** The scratch in which split-K leaves its partial sums, if the library would split the product. */
function partialsOf(
  { last, products }: Group,
  shape: MatmulShape,
  library: KernelLibrary,
  target: TargetInfo,
): ArrayType[] {
  const partials = library.partialsFor(shape, target);
  const [batches, rows, columns] = matrixSides(last, products[0].result);
  return partials
    ? [new ArrayType(partials.dtype, [times(batches, partials.splits * shape.rights), rows, columns])]
    : [];
}

/** The scratch in which an attention of few queries leaves what each split of its keys gives, if the library would split them. */
function keyPartsOf(
  { last, products, places, output }: Group,
  library: KernelLibrary,
  target: TargetInfo,
): ArrayType[] {
  const [batches, rows, keys] = matrixSides(last, products[0].result);
  if (!last.is(Attend) || !isNumber(rows) || target.processor) return [];
  if (rows > 1 && elementOf(last.values.type).bits !== 16) return [];
  const shape = library.partsFor(
    estimateOf(batches),
    [rows, estimateOf(keys), pinned(places[0].shape[1]), pinned(output.shape[1])],
    target,
  );
  return shape ? [new ArrayType(f32, [batches, ...shape])] : [];
}

function wholeArgument(slot: number, { element, shape }: ArrayType): KernelArgument {
  return { slot, dtype: element, shape, strides: stridesOf(shape), offset: 0 };
}

export function lowerProducts(
  kernel: KernelOp,
  maySplit: boolean,
  library: KernelLibrary,
  target: TargetInfo,
): Omit<LoweredKernel, "variant"> {
  const group = groupOf(kernel);
  const { products, last, source, factors, destination, output, places } = group;
  const buffers = kernel.body.arguments;
  const matmul = matmulShapeOf(group, target);
  const partials = !maySplit
    ? []
    : matmul
      ? partialsOf(group, matmul, library, target)
      : keyPartsOf(group, library, target);
  const scratch = partials.map((type) => wholeArgument(buffers.length + 1, type));
  const sizes = new KernelSizes();
  const args = [
    ...factors.map(({ buffer }, at) => batchedArgument(buffer.position, elementOf(buffer.type), places[at])),
    batchedArgument(buffers.length, elementOf(kernel.result.type), places[factors.length]),
    ...buffers.map((buffer) => flatArgument(buffer.position, arrayType(buffer))),
    ...checkArguments(kernel, scratch.length),
    ...scratch,
  ];
  const parameters = Object.fromEntries(
    args.map((argument, at) => {
      const role = scratch.includes(argument) ? "scratch" : roleOf(kernel, argument);
      return [`p${at}`, declarations[role](argument.dtype, argument.shape.map(sizes.declare))];
    }),
  );

  const body = (views: readonly View[]): void => {
    sizes.attach(views[0].toPlacement().base.region.owner as block.ProgramOp);
    const traced = new Map<Size, Index>();
    const indexOf: IndexOf = (size) => {
      const operand = sizes.operand(size);
      if (!traced.has(size)) traced.set(size, typeof operand === "number" ? operand : new Tile(operand));
      return traced.get(size) as Index;
    };
    const estimate = (size: Index): number =>
      typeof size === "number"
        ? size
        : sizes.estimate([...traced.keys()].find((each) => traced.get(each) === size) as Size);
    const matrices = places.map((place, at) => matricesOf(views[at], place, indexOf));
    const out = matrices[factors.length];
    const tensors = new Map(
      [...buffers, ...checksIn(kernel)].map((value, at) => [value, views[places.length + at].toPlacement().base]),
    );
    const sidesOf = (value: Value): Shape => matrixSides(last, value);
    /** `value`, where the tiles are those of the values `known`, as matrices of those sides. */
    const fused = (
      value: Value,
      known: readonly Value[],
      sides: Shape,
      tiles: readonly Tile[],
      place: TilePlace,
    ): Tile => {
      const elements = new TileElements(here(), { tensors, sizes });
      const coordinates = [place.batch, place.rows, place.columns].map((tile, axis) =>
        elements.variable(`axis${axis}`, sides[axis], tile.toValue()),
      );
      const position = ravel(coordinates, stridesOf(sides));
      for (const [at, each] of known.entries()) elements.bind(each, position, tiles[at].toValue());
      return new Tile(elements.together([elements.at(value, position), tiles[0].toValue()])[0]);
    };
    const sums = products.map(({ result }) => result);
    const sides = sidesOf(sums[0]);
    const finish = (tiles: readonly Tile[], place: TilePlace): Tile =>
      fused(destination.source, sums, sides, tiles, place);
    const [left] = last.operands;
    const prepare =
      source && ((tile: Tile, place: TilePlace): Tile => fused(left, [source], sidesOf(left), [tile], place));
    const [batches, rows, columns] = sides.map(indexOf);
    const depth = depthOf(group);
    const imageSides = (): Index[] => arrayType(last.result).shape.slice(1, 3).map(indexOf);
    const attend = ({ scores, guarded, causal, reach, result }: AttendOp): void => {
      const [scored, scale] = unscaled(scores);
      const score = (tile: Tile, place: TilePlace): Tile => fused(scored, [sums[0]], sides, [tile], place).to(f32);
      const [queries, keys, values] = matrices;
      library.attention({
        batches,
        sizes: [rows, columns, pinned(depth), pinned(output.shape[1])],
        estimate,
        queries,
        keys,
        values,
        out,
        parts: scratch.length > 0 ? views.at(-1) : undefined,
        guarded,
        causal,
        reach: reach && { queries: queriesOfReach, of: matrices[3] },
        scale,
        score: scored === sums[0] ? undefined : score,
        finish: (tile, place) => fused(destination.source, [result], sidesOf(result), [tile], place),
      });
    };
    if (last.is(Attend)) attend(last);
    else if (matmul)
      library.matmul(
        {
          batches,
          sizes: [rows, columns, indexOf(depth)],
          ...(matmul.segments && last.is(Convolution)
            ? factorsByTap(last, views, [rows, ...imageSides()])
            : { a: matrices[0], bs: products.map((_, at) => matrices[2 * at + 1]) }),
          out,
          partials: scratch.length > 0 ? views.at(-1) : undefined,
          prepare,
          splitting: isSplit(last) ? splitting : undefined,
          finish,
        },
        matmul,
      );
    else if (last.is(Convolution)) {
      const { strides, dilations, before } = last;
      library[isDepthwise(last) ? "depthwise" : "convolution"]({
        images: views[0],
        filters: views[1],
        filterShape: pinnedAll(arrayType(last.filters).shape),
        groups: groupsOf(last),
        sides: imageSides(),
        pixels: rows,
        estimate,
        out: views[2],
        strides,
        dilations,
        before,
        prepare,
        splitting: isSplit(last) ? splitting : undefined,
        finish,
      });
    }
    sizes.finish();
  };
  const name = last.is(Attend)
    ? "attention"
    : last.is(Matmul)
      ? "matmul"
      : isDepthwise(last)
        ? "depthwise"
        : "convolution";
  const program = library.kernel(name, parameters, (views) => body(Object.values(views) as View[])).program(target);
  return { program, args, sizes: sizes.taken, scratch: partials };
}
