/** tcgen05.mma, for one block and dense factors. A product reads nothing until a warp waits for its commit. */
import { type Access, attached, type Instruction, instruction, type Warp } from "@backend/cpu";
import { bf16, type DType, f8e4m3, f8e5m2, f16, f32, i8, isFloat, u8, u64 } from "@core/ir";
import { range } from "@dialect/gpu-layout";
import * as tcgen05 from "../instructions/tcgen05.ts";
import { type Form, formOf, left, right } from "./fragments.ts";
import { gather, locateOperand, type SharedOperand } from "./matrix-descriptor.ts";
import { arriveAfter, waitsOf } from "./mbarrier.ts";
import { chunkBytes } from "./swizzle.ts";
import {
  addressIn,
  bandLanes,
  columnCount,
  fencedOf,
  memoryFor,
  milestonesOf,
  type TensorMemory,
} from "./tensor-memory.ts";

/** "Instruction descriptor": each kind's types, by their codes. */
const typesOf: Readonly<Record<string, readonly (DType | undefined)[]>> = {
  f16: [f16, bf16],
  tf32: [undefined, undefined, f32],
  f8f6f4: [f8e4m3, f8e5m2],
  i8: [u8, i8],
};

/** Undefined for any field that is not modelled: sparsity, saturation, negation, sums of f16, or factors of two types. */
function decode(kind: string, idesc: number) {
  const field = (first: number, bits: number): number => (idesc >>> first) & (2 ** bits - 1);
  const [element, m, n] = [typesOf[kind][field(7, 3)], 16 * field(24, 5), 8 * field(17, 6)];
  const transposes = [15, 16].map((bit) => field(bit, 1) === 1);
  const others = field(0, 4) + field(6, 1) + field(13, 2) + field(23, 1) + field(29, 3);
  if (!element || others > 0 || field(10, 3) !== field(7, 3) || field(4, 2) !== (isFloat(element) ? 1 : 2))
    return undefined;
  const isShape = [64, 128].includes(m) && n > 0 && n <= 256 && n % (m / 8) === 0;
  return isShape && (element.bits === 16 || !transposes.includes(true))
    ? { form: formOf(element), m, n, transposes }
    : undefined;
}

/** "Shared memory descriptor" */
const version = 1n << 46n;

interface Product {
  /** The first lane of each 16 rows. */
  readonly lanes: readonly number[];
  readonly column: number;
  /** For each 16 rows, or else its column in tensor memory. */
  readonly a: readonly SharedOperand[] | number;
  readonly b: SharedOperand;
  readonly n: number;
  readonly form: Form;
  readonly accumulates: boolean;
  readonly read: Access | undefined;
}

const queueOf = attached((_: Warp) => ({ unfinished: [] as Product[], uncommitted: [] as Product[] }));

/** The manual leaves the order and rounding of the sum open; here it is rounded once. Integers wrap. */
function finish(
  { lanes, column, a, b, n, form, accumulates }: Product,
  { block }: Warp,
  { cells }: TensorMemory,
): void {
  const [{ depth, elementBytes, values, dropped }, sums, bits] = [form, cells[form.sums], cells[form.bits]];
  gather(right, b, form, block.shared.memory.cells);
  for (const [band, top] of lanes.entries()) {
    if (typeof a !== "number") gather(left, a[band], form, block.shared.memory.cells);
    for (let row = 0; row < bandLanes; row++) {
      const line = (top + row) * columnCount;
      if (typeof a === "number")
        for (let k = 0; k < depth; k++)
          left[row * depth + k] = values[bits[((line + a) * 4) / elementBytes + k] >>> dropped];
      for (let at = 0; at < n; at++) {
        let sum = accumulates ? sums[line + column + at] : 0;
        for (let k = 0; k < depth; k++) sum += left[row * depth + k] * right[at * depth + k];
        sums[line + column + at] = sum;
      }
    }
  }
}

function requireOneLane(warp: Warp): void {
  if (warp.lanes.length > 1)
    warp.fault("divergence", `${warp.lanes.length} lanes come to ${warp.op.name}, which one issues`);
}

const multiply = instruction(tcgen05.Mma, (op, operands) => {
  const [atSums, atA, atB] = op.operands.map((operand) => operands.registers(operand));
  const [{ accumulates, idesc }, isShared, decoded] = [op, op.a.type === u64, decode(op.kind, op.idesc)];
  return (warp) => {
    requireOneLane(warp);
    const { form, m, n, transposes } =
      decoded ?? warp.fault("illegal", `0x${idesc.toString(16)} is no instruction descriptor`);
    const [memory, [top, column]] = [memoryFor(warp), addressIn(warp, atSums)];
    const [leftTop, leftColumn] = isShared ? [top, 0] : addressIn(warp, atA);
    // "Data Path Layout Organization": layout D, and layout F.
    if (!(m === 64 ? [0, bandLanes] : [0]).includes(top) || leftTop !== top || (!isShared && transposes[0]))
      warp.fault(
        "illegal",
        `a product of ${m} rows cannot have its sums at lane ${top}, and its left factor at ${leftTop}`,
      );
    if (fencedOf(warp).waits !== waitsOf(warp).count)
      warp.hazard("missing fence", "no tcgen05 fence keeps this product behind the wait before it");
    const rows = range(m, bandLanes);
    const lanes = rows.map((row) => top + (row * 128) / m);
    const shared = isShared
      ? rows.map((row) => locateOperand(warp, atA, !transposes[0], row, bandLanes, { version }))
      : [];
    const b = locateOperand(warp, atB, !transposes[1], 0, n, { version });
    const use = {
      warp,
      site: warp.site(undefined, "started the product"),
      pipeline: `${top} ${column} ${m} ${n}`,
      milestone: milestonesOf(warp).commits.next,
    };
    if (!isShared) memory.touch(use, { lanes, column: leftColumn, columns: 8 }, "read");
    memory.touch(use, { lanes, column, columns: n }, accumulates ? "update" : "write");
    const read = warp.observer?.access(warp, warp.lanes[0], "read", "engine");
    if (read)
      for (const { chunks } of [...shared, b])
        for (const chunk of chunks) read.touch(warp.block.shared.memory, chunk, chunkBytes);
    const product = { lanes, column, a: isShared ? shared : leftColumn, b, n, form, accumulates, read };
    for (const list of Object.values(queueOf(warp))) list.push(product);
  };
});

const commit = instruction(tcgen05.Commit, ({ barrier }, operands) => {
  const addresses = operands.registers(barrier);
  return (warp) => {
    requireOneLane(warp);
    const [[lane], memory, { unfinished, uncommitted }] = [warp.lanes, memoryFor(warp), queueOf(warp)];
    const products = uncommitted.splice(0);
    const milestone = { isReached: false, access: warp.observer?.access(warp, lane, "read", "background") };
    milestonesOf(warp).commits.all.push(milestone);
    arriveAfter(warp, lane, warp.registers.i32[addresses + lane], {
      site: warp.site(lane, "committed the product"),
      accesses: [milestone.access, ...products.map(({ read }) => read)].filter((access) => access !== undefined),
      land() {
        const last = unfinished.indexOf(products[products.length - 1]);
        for (const product of unfinished.splice(0, last + 1)) finish(product, warp, memory);
        milestone.isReached = true;
      },
    });
  };
});

export const tcgen05Products: readonly Instruction[] = [multiply, commit];
