/** Triton's layout attributes, each built by our own constructors. */
import { accumulatorFragment, aFragment, bFragment } from "@backend/cuda";
import { Refusal } from "@core/ir";
import { inPlainWords } from "@core/runtime";
import {
  accumulatorLayout,
  binaryPart,
  blockedLayout,
  type Layout,
  operandLayout,
  Spread,
  sliceLayout,
  type WarpGrid,
} from "@dialect/gpu-layout";
import * as z from "zod";

/** `#ttg.kind<{fields}>`, as it was read. */
export class TritonAttribute {
  readonly kind: string;
  readonly fields: Readonly<Record<string, unknown>>;

  constructor(kind: string, fields: Readonly<Record<string, unknown>>) {
    this.kind = kind;
    this.fields = fields;
  }
}

type Shape = readonly number[];
/** For each bit of a block's number in its cluster, where it moves in units of one block's part. */
type Cluster = readonly (readonly number[])[];

/** A family of matrix instructions: the atoms that `accumulatorLayout` and `operandLayout` repeat. */
interface Matrix {
  readonly grid: WarpGrid;
  readonly cluster: Cluster;
  readonly accumulator: Layout;
  /** `run` is how many neighbours along K a lane holds. */
  operand(side: "a" | "b", run: number): Layout;
}

const [row, column] = [0, 1] as const;

const count = z
  .int()
  .min(1)
  .max(1024)
  .refine((value) => binaryPart(value) === value, "expected a power of two");
const clusterOf = (rank: number) => z.array(z.array(z.int().min(0).max(16)).length(rank)).default([]);
const matrixFields = { warpsPerCTA: z.tuple([count, count]), CGALayout: clusterOf(2) };
const parent = z.instanceof(TritonAttribute, { error: "expected a layout" });

function fieldsOf<Fields extends z.ZodRawShape>({ kind, fields }: TritonAttribute, expected: Fields) {
  const parsed = z.strictObject(expected).safeParse(fields, inPlainWords);
  if (parsed.success) return parsed.data;
  const [{ path, message }] = parsed.error.issues;
  throw new Refusal(`#ttg.${kind} has a bad field${path.length > 0 ? ` ${String(path[0])}` : ""}: ${message}`);
}

/** Cuts the tile into a part for each block, and lays out every part alike. */
function acrossCluster(shape: Shape, cluster: Cluster, layOutPart: (part: Shape) => Layout): Layout {
  const cuts = shape.map((_, axis) => 2 ** cluster.filter((basis) => basis[axis] > 0).length);
  const part = shape.map((extent, axis) => extent / Math.min(cuts[axis], binaryPart(extent)));
  const scaled = (basis: readonly number[]): number[] =>
    basis.map((step, axis) => (step * part[axis] < shape[axis] ? step * part[axis] : 0));
  const blocks = cluster.map((basis) => ({ radix: 2, basis: scaled(basis) }));
  return layOutPart(part)
    .mapBases(shape, (basis) => basis)
    .withDigits("block", blocks);
}

function nvidiaMma(attribute: TritonAttribute): Matrix {
  const { versionMajor, warpsPerCTA, CGALayout, instrShape } = fieldsOf(attribute, {
    ...matrixFields,
    versionMajor: z.literal([2, 3]),
    versionMinor: z.int(),
    instrShape: z.tuple([z.literal(16), count.min(8)], count),
  });
  // Version 3 is wgmma, whose atom is a group of four warps.
  const group = versionMajor === 3 ? 4 : 1;
  if (warpsPerCTA[row] < group) throw new Refusal("version 3 of #ttg.nvidia_mma needs four warps along its rows");
  return {
    grid: { counts: [warpsPerCTA[row] / group, warpsPerCTA[column]], fastest: group === 4 ? row : column },
    cluster: CGALayout,
    accumulator: accumulatorFragment(instrShape[column], group),
    operand(side, run) {
      if (side === "b" && group === 4) throw new Refusal("wgmma takes no right operand from registers");
      return side === "a" ? aFragment(run, group) : bFragment(run);
    },
  };
}

/** AMD's operands: a lane holds `run` neighbours along K, `width` lanes lie side by side, and the rest go on along K. */
function amdOperand(side: "a" | "b", run: number, width: number, further: number, copies = 1): Layout {
  const left = new Spread([width, run * further])
    .along("register", column, run)
    .along("lane", row, width)
    .along("lane", undefined, copies)
    .fill("lane", [column]);
  return side === "a" ? left : left.permute([column, row]);
}

/** AMD's results: the same down the columns of a square, and then registers for the rows that are left. */
function amdAccumulator(run: number, width: number, further: number, isTransposed: boolean): Layout {
  const square = new Spread([width, width], amdOperand("b", run, width, further)).fill("register", [row]);
  return isTransposed ? square.permute([column, row]) : square;
}

function amdMfma(attribute: TritonAttribute): Matrix {
  const side = z.literal([16, 32]);
  const { warpsPerCTA, CGALayout, instrShape, isTransposed } = fieldsOf(attribute, {
    ...matrixFields,
    version: z.literal([1, 2, 3, 4]),
    instrShape: z.tuple([side, side, count]).refine(([m, n]) => m === n, "expected M and N to be equal"),
    isTransposed: z.boolean(),
  });
  const [width] = instrShape;
  return {
    grid: { counts: warpsPerCTA, fastest: column },
    cluster: CGALayout,
    accumulator: amdAccumulator(4, width, 64 / width, isTransposed),
    operand: (side, run) => amdOperand(side, run, width, 64 / width),
  };
}

function amdWmma(attribute: TritonAttribute): Matrix {
  const { version, warpsPerCTA, CGALayout, isTranspose } = fieldsOf(attribute, {
    ...matrixFields,
    version: z.literal([1, 2]),
    isTranspose: z.boolean(),
  });
  // In version 1 the halves of a wave hold alternate rows of a result, and the same operands.
  return {
    grid: { counts: warpsPerCTA, fastest: column },
    cluster: CGALayout,
    accumulator: amdAccumulator(version === 1 ? 1 : 8, 16, 2, isTranspose),
    operand: (side, run) => (version === 1 ? amdOperand(side, run, 16, 1, 2) : amdOperand(side, run, 16, 2)),
  };
}

const matrices = new Map([
  ["nvidia_mma", nvidiaMma],
  ["amd_mfma", amdMfma],
  ["amd_wmma", amdWmma],
]);

function matrixOf(attribute: TritonAttribute, shape: Shape): Matrix {
  const read = matrices.get(attribute.kind);
  if (!read) throw new Refusal(`#ttg.dot_op needs a matrix instruction as its parent, not #ttg.${attribute.kind}`);
  if (shape.length !== 2) throw new Refusal(`#ttg.${attribute.kind} has 2 axes, and its tile has ${shape.length}`);
  return read(attribute);
}

function accumulator(attribute: TritonAttribute, shape: Shape): Layout {
  const { accumulator, grid, cluster } = matrixOf(attribute, shape);
  return acrossCluster(shape, cluster, (part) => accumulatorLayout(part, accumulator, grid));
}

function dotOperand(attribute: TritonAttribute, shape: Shape): Layout {
  const fields = fieldsOf(attribute, { opIdx: z.literal([0, 1]), parent, kWidth: count });
  const { operand, grid, cluster } = matrixOf(fields.parent, shape);
  const [side, k] = fields.opIdx === 0 ? (["a", column] as const) : (["b", row] as const);
  // Every block needs all of K.
  const uncut = cluster.map((basis) => basis.with(k, 0));
  return acrossCluster(shape, uncut, (part) => operandLayout(part, operand(side, fields.kWidth), grid, side));
}

function blocked(attribute: TritonAttribute, shape: Shape): Layout {
  const rank = shape.length;
  const counts = z.array(count).length(rank, `expected an entry for each of the tile's ${rank} axes`);
  const isOrder = (axes: number[]): boolean => `${axes.toSorted()}` === `${[...shape.keys()]}`;
  const { sizePerThread, threadsPerWarp, warpsPerCTA, order, CGALayout } = fieldsOf(attribute, {
    sizePerThread: counts,
    threadsPerWarp: counts,
    warpsPerCTA: counts,
    order: z.array(z.int()).refine(isOrder, "expected each axis once"),
    CGALayout: clusterOf(rank),
  });
  const blocking = { perThread: sizePerThread, lanes: threadsPerWarp, warps: warpsPerCTA, order };
  return acrossCluster(shape, CGALayout, (part) => blockedLayout(part, blocking));
}

function slice(attribute: TritonAttribute, shape: Shape): Layout {
  const fields = fieldsOf(attribute, { dim: z.int().min(0).max(shape.length), parent });
  return sliceLayout(tritonLayout(fields.parent, shape.toSpliced(fields.dim, 0, 1)), fields.dim);
}

const kinds = new Map([
  ["blocked", blocked],
  ["slice", slice],
  ["dot_op", dotOperand],
  ...[...matrices.keys()].map((kind) => [kind, accumulator] as const),
]);

export function tritonLayout(attribute: TritonAttribute, shape: Shape): Layout {
  const build = kinds.get(attribute.kind);
  if (build) return build(attribute, shape);
  throw new Refusal(`#ttg.${attribute.kind} cannot be read`, {
    notes: [`the kinds that can are ${[...kinds.keys()].join(", ")}`],
  });
}
