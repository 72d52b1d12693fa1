/** tcgen05.mma, of dense factors. A product reads nothing until a warp waits for a commit that follows it. */
import { type Access, attached, type Block, type Instruction, instruction, type Warp } from "@backend/cpu";
import { u64 } from "@core/ir";
import { range } from "@dialect/gpu-layout";
import * as tcgen05 from "../instructions/tcgen05.ts";
import { applyScales, scaledFormOf, signedScale } from "./block-scales.ts";
import { formOf, left, right } from "./fragments.ts";
import { type Decoded, decodeInstruction } from "./instruction-descriptor.ts";
import { gather, locateOperand, type SharedOperand } from "./matrix-descriptor.ts";
import { arriveAfter, peerOf, waitsOf } from "./mbarrier.ts";
import { chunkBytes } from "./swizzle.ts";
import {
  addressIn,
  bandLanes,
  blocksOf,
  columnCount,
  fencedOf,
  laneCount,
  memoryFor,
  milestonesOf,
} from "./tensor-memory.ts";

/** "Shared memory descriptor" */
const version = 1n << 46n;

/** As CUTLASS's traits have it for a pair: each block has its half of A's rows and of the sums', and its half of B's columns, at the same addresses. */
interface Product extends Decoded {
  readonly blocks: readonly Block[];
  /** The first lane of each 16 rows. */
  readonly lanes: readonly number[];
  readonly column: number;
  /** For each 16 rows, or else its column in tensor memory. */
  readonly a: readonly SharedOperand[] | number;
  readonly b: SharedOperand;
  /** The columns of A's and of B's. */
  readonly scales: readonly number[];
  readonly accumulates: boolean;
  readonly read: Access | undefined;
}

const queueOf = attached((_: Warp) => ({
  products: [] as Product[],
  finished: 0,
  /** How many had been issued at the last commit to each barrier. */
  committed: new Map<number, number>(),
}));

const quarterLanes = laneCount / 4;

/** As CUTLASS's fragments have it: line r has a word in lane r mod 32 of each quarter, and in column ⌊r / 32⌋. */
function scale(warp: Warp, { scaling, scales }: Product, side: 0 | 1, first: number, lines: number): void {
  if (!scaling) return;
  const { u8 } = memoryFor(warp).cells;
  const byteOf = (line: number, which: number): number => {
    const [lane, column] = [(first + line) % quarterLanes, scales[side] + Math.floor((first + line) / quarterLanes)];
    const at = 4 * (lane * columnCount + column) + scaling.bytes[side] + which;
    for (let quarter = 1; quarter < 4; quarter++)
      if (u8[at + 4 * quarter * quarterLanes * columnCount] !== u8[at])
        warp.fault("illegal", "the quarters of tensor memory differ in a scale");
    return u8[at];
  };
  if (!applyScales(side === 0 ? left : right, lines, scaling, byteOf)) warp.fault("illegal", signedScale);
}

/** The manual leaves the order and rounding of the sum open; here it is rounded once. Integers wrap. */
function finish(product: Product, warp: Warp): void {
  const { element, scaling, blocks, lanes, column, a, b, n, accumulates } = product;
  const stored = formOf(element);
  const { depth, sums: kind } = scaling ? scaledFormOf(stored, scaling) : stored;
  for (const [rank, { shared }] of blocks.entries())
    gather(right.subarray((rank * n * stored.depth) / blocks.length), b, stored, shared.memory.cells);
  scale(warp, product, 1, 0, n);
  for (const block of blocks) {
    const { cells } = memoryFor(warp, block);
    const [sums, bits] = [cells[kind], cells[stored.bits]];
    for (const [band, top] of lanes.entries()) {
      if (typeof a !== "number") gather(left, a[band], stored, block.shared.memory.cells);
      else
        for (let row = 0, at = 0; row < bandLanes; row++)
          for (let k = 0, from = (((top + row) * columnCount + a) * 4) / stored.elementBytes; k < stored.depth; k++)
            left[at++] = stored.values[bits[from + k] >>> stored.dropped];
      scale(warp, product, 0, top, bandLanes);
      for (let row = 0; row < bandLanes; row++)
        for (let at = 0, cell = (top + row) * columnCount + column; at < n; at++, cell++) {
          let sum = accumulates ? sums[cell] : 0;
          for (let k = 0; k < depth; k++) sum += left[row * depth + k] * right[at * depth + k];
          sums[cell] = sum;
        }
    }
  }
}

function requireOneLane(warp: Warp): void {
  if (warp.lanes.length > 1)
    warp.fault("divergence", `${warp.lanes.length} lanes come to ${warp.op.name}, which one issues`);
}

/** CUTLASS starts the scales of 128 lines at no finer a column. */
const scaleAlignment = 4;

function scalesAt(warp: Warp, cell: number): number {
  const [lane, column] = addressIn(warp, cell);
  if (lane !== 0 || column % scaleAlignment !== 0)
    warp.fault("misaligned", `scales cannot start at lane ${lane} and column ${column}`);
  return column;
}

const multiply = instruction(tcgen05.Mma, (op, operands) => {
  const [atSums, atA, atB, ...atScales] = op.operands.map((operand) => operands.registers(operand));
  const { kind, accumulates, idesc, paired = false } = op;
  const [isShared, given] = [op.a.type === u64, decodeInstruction(kind, idesc, paired)];
  return (warp) => {
    requireOneLane(warp);
    const decoded = given ?? warp.fault("illegal", `0x${idesc.toString(16)} is no instruction descriptor`);
    const [blocks, [top, column]] = [blocksOf(warp, paired), addressIn(warp, atSums)];
    const [{ n, transposes }, m] = [decoded, decoded.m / blocks.length];
    const [leftTop, leftColumn] = isShared ? [top, 0] : addressIn(warp, atA);
    // "Data Path Layout Organization": layouts A and D, and layout F.
    if (!(m === 64 ? [0, bandLanes] : [0]).includes(top) || leftTop !== top || (!isShared && transposes[0]))
      warp.fault(
        "illegal",
        `a product of ${m} rows cannot have its sums at lane ${top}, and its left factor at ${leftTop}`,
      );
    if (fencedOf(warp).waits !== waitsOf(warp).count)
      warp.hazard("missing fence", "no tcgen05 fence keeps this product behind the wait before it");
    const rows = range(m, bandLanes);
    const lanes = rows.map((row) => top + (row * laneCount) / m);
    const shared = isShared
      ? rows.map((row) => locateOperand(warp, atA, !transposes[0], row, bandLanes, { version }))
      : [];
    const b = locateOperand(warp, atB, !transposes[1], 0, n / blocks.length, { version });
    const scales = atScales.map((cell) => scalesAt(warp, cell));
    const use = {
      warp,
      site: warp.site(undefined, "started the product"),
      pipeline: `${top} ${column} ${m} ${n}`,
      milestone: milestonesOf(warp).commits.next,
    };
    const read = warp.observer?.access(warp, warp.lanes[0], "read", "engine");
    for (const block of blocks) {
      const memory = memoryFor(warp, block);
      if (!isShared) memory.touch(use, { lanes, column: leftColumn, columns: 8 }, "read");
      for (const [side, first] of scales.entries())
        memory.touch(use, { lanes, column: first, columns: Math.ceil([m, n][side] / quarterLanes) }, "read");
      memory.touch(use, { lanes, column, columns: n }, accumulates ? "update" : "write");
      if (read)
        for (const { chunks } of [...shared, b])
          for (const chunk of chunks) read.touch(block.shared.memory, chunk, chunkBytes);
    }
    const a = isShared ? shared : leftColumn;
    queueOf(warp).products.push({ ...decoded, blocks, lanes, column, a, b, scales, accumulates, read });
  };
});

/** It tracks all of the thread's earlier products. Those before its last commit to a barrier are known there already. */
const commit = instruction(tcgen05.Commit, ({ barrier, ranks, paired }, operands) => {
  const [addresses, masks] = [operands.registers(barrier), ranks && operands.registers(ranks)];
  return (warp) => {
    requireOneLane(warp);
    blocksOf(warp, paired);
    const [[lane], queue, { i32 }] = [warp.lanes, queueOf(warp), warp.registers];
    const [address, issued] = [i32[addresses + lane], queue.products.length];
    const reads = queue.products.slice(queue.committed.get(address)).map(({ read }) => read);
    queue.committed.set(address, issued);
    const milestone = { isReached: false, access: warp.observer?.access(warp, lane, "read", "background") };
    milestonesOf(warp).commits.all.push(milestone);
    const work = {
      site: warp.site(lane, "committed the product"),
      accesses: [milestone.access, ...reads].filter((access) => access !== undefined),
      land() {
        while (queue.finished < issued) finish(queue.products[queue.finished++], warp);
        milestone.isReached = true;
      },
    };
    const blocks =
      masks === undefined
        ? [warp.block]
        : range(16).flatMap((rank) => ((i32[masks + lane] >> rank) & 1 ? peerOf(warp, lane, rank) : []));
    for (const block of blocks) arriveAfter(warp, lane, block, address, work);
  };
});

export const tcgen05Products: readonly Instruction[] = [multiply, commit];
