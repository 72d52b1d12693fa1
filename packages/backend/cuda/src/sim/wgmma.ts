/**
 * wgmma. Each warp of a group computes its own 16 rows, and reads nothing until its own wait covers the product. So a
 * buffer is free only once all four have waited: the manual promises no more.
 */
import {
  type Access,
  attached,
  type Block,
  Cells,
  type Future,
  type Instruction,
  instruction,
  liveFuture,
  type Site,
  type Warp,
} from "@backend/cpu";
import { u64 } from "@core/ir";
import * as cuda from "../instructions/ops.ts";
import {
  accumulate,
  expandLeft,
  type Form,
  formOf,
  left,
  right,
  sparseFormOf,
  unorderedPositions,
  unpack,
} from "./fragments.ts";
import { Groups } from "./groups.ts";
import { gather, locateOperand, type SharedOperand } from "./matrix-descriptor.ts";
import { chunkBytes } from "./swizzle.ts";
import { groupWarps, issueAsGroup } from "./warp-groups.ts";

interface Product {
  readonly site: Site;
  readonly a: SharedOperand | Future;
  readonly b: SharedOperand;
  readonly sums: Future;
  readonly positions: Future | undefined;
  readonly n: number;
  /** A's, and B's, which is deeper if A is sparse. */
  readonly forms: readonly [Form, Form];
  readonly read: Access | undefined;
}

const stateOf = attached((_: Warp) => ({
  groups: new Groups<Product>(),
  /** The warp's `handOvers` at its last wgmma.fence. */
  fencedAt: -1,
}));

function finish(warp: Warp, product: Product): void {
  const { a, b, sums, positions, n, forms, read } = product;
  const [dense, form] = forms;
  const shared = warp.block.shared.memory.cells;
  if ("chunks" in a) gather(left, a, dense, shared);
  else {
    unpack("a", form, a.cells, 0);
    a.users.delete(product);
  }
  if (positions && !expandLeft(form, positions.cells, 0)) warp.fault("illegal", unorderedPositions);
  positions?.users.delete(product);
  gather(right, b, form, shared);
  accumulate(form, sums.cells, 0, n);
  sums.users.delete(product);
  read?.finish(warp);
}

/** The registers of a product's result: its accumulator's, or with scale-d off, any that the warp may just have used. */
function takeRegisters(warp: Warp, accumulator: number | undefined, n: number): Future {
  if (accumulator === undefined) {
    const cells = new Cells(new ArrayBuffer(16 * n * Float32Array.BYTES_PER_ELEMENT));
    return { cells, lentAt: warp.handOvers, users: new Set(), isSpent: false };
  }
  const spent = liveFuture(warp, accumulator);
  spent.isSpent = true;
  return { ...spent, isSpent: false };
}

const multiply = instruction(cuda.Wgmma, (op, operands) => {
  const { n, transposeA, transposeB } = op;
  const isAShared = op.a.type === u64;
  const [atA, atB] = [isAShared ? operands.registers(op.a) : operands.future(op.a), operands.registers(op.b)];
  const [accumulator, result] = [op.accumulator && operands.future(op.accumulator), operands.future(op.result)];
  const [dense, atPositions] = [formOf(op.element), op.positions && operands.future(op.positions)];
  const forms = [dense, op.positions ? sparseFormOf(dense) : dense] as const;
  return (warp) => {
    issueAsGroup(warp);
    if (n % 8 !== 0 || n > 256) warp.fault("illegal", `wgmma's N is a multiple of 8 up to 256, not ${n}`);
    const a = isAShared
      ? locateOperand(warp, atA, !transposeA, 16 * (warp.id % groupWarps), 16)
      : liveFuture(warp, atA);
    const b = locateOperand(warp, atB, !transposeB, 0, n, { across: op.positions ? 4 : 2 });
    const positions = atPositions === undefined ? undefined : liveFuture(warp, atPositions);
    const sums = takeRegisters(warp, accumulator, n);
    const read = warp.observer?.access(warp, 0, "read", "engine");
    const product: Product = {
      site: warp.site(undefined, "started the product"),
      a,
      b,
      sums,
      positions,
      n,
      forms,
      read,
    };
    const { groups, fencedAt } = stateOf(warp);
    for (const operand of [a, b, sums, ...(positions ? [positions] : [])]) {
      if (!("chunks" in operand)) {
        if (operand.lentAt > fencedAt)
          warp.hazard("missing fence", "no wgmma.fence follows the last use of its registers");
        operand.users.add(product);
      } else if (read) for (const chunk of operand.chunks) read.touch(warp.block.shared.memory, chunk, chunkBytes);
    }
    groups.add(product);
    warp.futures[result] = sums;
  };
});

const fence = instruction(cuda.WgmmaFence, () => (warp) => {
  issueAsGroup(warp);
  stateOf(warp).fencedAt = warp.handOvers;
});

const commit = instruction(cuda.WgmmaCommit, () => (warp) => {
  issueAsGroup(warp);
  stateOf(warp).groups.commit();
});

const wait = instruction(cuda.WgmmaWait, ({ pending }) => (warp) => {
  issueAsGroup(warp);
  for (const product of stateOf(warp).groups.takeAllBut(pending)) finish(warp, product);
});

export const wgmmaInstructions: readonly Instruction[] = [multiply, fence, commit, wait];

export function checkProductsFinished(block: Block): void {
  for (const warp of block.warps) {
    const [product] = stateOf(warp).groups.unfinished;
    if (product)
      block.report({
        kind: "in flight",
        message: "a block ends before its product is waited for",
        sites: [product.site],
      });
  }
}
