/** What holds of every op after each stage. Each function says how an op falls short, and `TILEWRIGHT_VERIFY=1` asks it. */
import { flow, index, type Operation, type Value } from "@core/ir";
import { Fold, Scan } from "../ir/block/combining.ts";
import { Allocate, Window } from "../ir/block/memory.ts";
import { Assert, Print } from "../ir/block/messages.ts";
import { Grid } from "../ir/block/program.ts";
import { Barriers, Role } from "../ir/block/roles.ts";
import { Dot, Reduce } from "../ir/block/tiles.ts";
import { SharedType, TileType } from "../ir/block/types.ts";
import { Channel, Ring, Staging } from "../ir/schedule/ops.ts";
import { Launch } from "../ir/thread/ops.ts";

const definedBy = (op: Operation): Value[] => [...op.results, ...op.regions.flatMap((region) => region.arguments)];

export function canonical(op: Operation): string | false {
  if (op.is(flow.Variable)) return "variables have been promoted to SSA values";
  return (op.is(Print) || op.is(Assert)) && "messages have become writes to the journal";
}

export function distributed(op: Operation): string | false {
  if (definedBy(op).some(({ type }) => (type instanceof TileType || type instanceof SharedType) && !type.layout))
    return "each tile and each shared buffer has a layout";
  if (op.is(Window) && !op.access) return "each window says which of its edges need a mask";
  if (op.is(Dot) && !op.instruction) return "each product names its instruction";
  return (op.is(Reduce) || op.is(Fold) || op.is(Scan)) && "reductions and scans have become arithmetic on tiles";
}

export function launched(op: Operation): string | false {
  if (op.is(Grid)) return "each grid has become a launch";
  if (op.is(Role) && op.firstWarp === undefined) return "each role has its warps";
  return canonical(op) || distributed(op);
}

export function synchronised(op: Operation): string | false {
  const isShared = op.is(Allocate) || op.is(Ring) || op.is(Staging) || op.is(Barriers);
  if ((isShared || (op.is(Channel) && op.transport === "barriers")) && op.offset === undefined)
    return "all that lies in shared memory has its offset";
  return launched(op);
}

export function perThread(op: Operation): string | false {
  if (!op.enclosing(Launch)) return false;
  if (definedBy(op).some(({ type }) => type instanceof TileType)) return "a kernel holds only one thread's registers";
  if (definedBy(op).some(({ type }) => type === index)) return "each index of a kernel has 32 bits or 64";
  return op.name.startsWith("schedule.") && "the schedule has become the target's instructions";
}
