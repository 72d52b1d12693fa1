/** cp.async. A copy moves nothing until the wait that covers it. */
import {
  type Access,
  absent,
  addressing,
  attached,
  type Cells,
  copyBytes,
  fingerprint,
  type Instruction,
  instruction,
  type Warp,
} from "@backend/cpu";
import * as cuda from "../instructions/ops.ts";
import { Groups } from "./groups.ts";
import { awaitCopies } from "./mbarrier.ts";

interface Copy {
  readonly source: Cells;
  /** `absent` for a copy that only writes zeros. */
  readonly from: number;
  readonly to: number;
  readonly bytes: number;
  readonly read: Access | undefined;
  readonly write: Access | undefined;
}

/** Each thread has groups of its own. */
const groupsOf = attached(({ size }: Warp) => Array.from({ length: size }, () => new Groups<Copy>()));

const copy = instruction(cuda.CpAsync, (op, operands) => {
  const { bytes, mask } = op;
  const sources = addressing(operands, op, { bytes, mask });
  const targets = addressing(operands, { offset: op.address }, { bytes });
  return (warp) => {
    const [global, shared, groups] = [sources.resolve(warp), targets.resolve(warp), groupsOf(warp)];
    for (const lane of warp.lanes) {
      const [from, to] = [sources.addresses[lane], targets.addresses[lane]];
      const data = from === absent ? undefined : global.cells.u8;
      const read = data && warp.observer?.access(warp, lane, "read", "background");
      const write = warp.observer?.access(warp, lane, "write", "background", fingerprint(to, data, from, bytes));
      read?.touch(global, from, bytes);
      write?.touch(shared, to, bytes);
      groups[lane].add({ source: global.cells, from, to, bytes, read, write });
    }
  };
});

const commit = instruction(cuda.CpAsyncCommit, () => (warp) => {
  const groups = groupsOf(warp);
  for (const lane of warp.lanes) groups[lane].commit();
});

function land({ source, from, to, bytes }: Copy, cells: Cells): void {
  if (from === absent) cells.u8.fill(0, to, to + bytes);
  else copyBytes(cells, to, source, from, bytes);
}

export const cpAsyncArrive: Instruction = instruction(cuda.CpAsyncArrive, (op, operands) => {
  const addresses = operands.registers(op.address);
  return (warp) => {
    const [groups, { cells }] = [groupsOf(warp), warp.block.shared.memory];
    for (const lane of warp.lanes) {
      groups[lane].commit();
      const copies = groups[lane].takeAllBut(0);
      awaitCopies(warp, lane, warp.registers.i32[addresses + lane], {
        site: warp.site(lane),
        accesses: copies.flatMap(({ read, write }) => [read ?? [], write ?? []].flat()),
        land() {
          for (const copy of copies) land(copy, cells);
        },
      });
    }
  };
});

const wait = instruction(cuda.CpAsyncWait, ({ pending }) => (warp) => {
  const [groups, { cells }] = [groupsOf(warp), warp.block.shared.memory];
  for (const lane of warp.lanes) {
    for (const copy of groups[lane].takeAllBut(pending)) {
      const { read, write } = copy;
      land(copy, cells);
      // Only the thread that made a copy learns that it is done.
      read?.finish(warp, [lane]);
      write?.finish(warp, [lane]);
    }
  }
});

/** It changes no value, but its element must lie in the tensor. */
const prefetch = instruction(cuda.PrefetchL2, (op, operands) => {
  const sources = addressing(operands, op, { bytes: 1, mask: op.mask });
  return (warp) => void sources.resolve(warp);
});

export const cpAsyncInstructions: readonly Instruction[] = [copy, commit, wait, prefetch];
