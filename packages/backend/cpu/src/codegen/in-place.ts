/** When a tile may be written over another, which nothing will read again. That spares a copy, and keeps a loop's tiles in the cache. */
import { flow, type Operation, type Value } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import type { Context } from "./context.ts";
import type { Home } from "./homes.ts";
import { fill } from "./loops.ts";

/** Whether a tile's home is row-major scratch memory, and is no other tile's. A load's may be its tensor, and a reshape's is its source's. */
const hasOwnHome = ({ producer }: Value): boolean =>
  !producer || producer.is(block.Dot) || producer.is(flow.If) || producer.definition.elementwise === true;

/** The home of `tile`, for `heir`. A user that does not object has either ended, or reads each element just before it is written. */
function inherited(
  context: Context,
  tile: Value,
  heir: Value,
  objects: (user: Operation) => boolean,
): Home | undefined {
  const home = context.homes.get(tile);
  if (!home || !hasOwnHome(tile) || tile.region !== heir.region || [...tile.users].some(objects)) return undefined;
  if (home.dtype !== block.tileType(heir).element || home.type !== context.typeOf(heir)) return undefined;
  context.writer.touch(home.slot);
  return home;
}

/** The home of a tile that the loop of `result` reads. */
function homeOfOperand(context: Context, result: Value): Home | undefined {
  const [tiles, loop] = [new Set([result]), new Set<Operation>()];
  for (const tile of tiles) {
    if (!tile.producer?.definition.elementwise || context.homes.has(tile)) continue;
    loop.add(tile.producer);
    for (const operand of tile.producer.operands) tiles.add(operand);
  }
  const hasEnded = (user: Operation): boolean =>
    (user.is(block.Reduce) || user.definition.elementwise === true) && context.homes.has(user.result);
  const homes = [...tiles].map((tile) =>
    inherited(context, tile, result, (user) => !loop.has(user) && !hasEnded(user)),
  );
  return homes.find((home) => home !== undefined);
}

/** Writes a tile to memory that nothing else reads. */
export function writableHomeOf(context: Context, tile: Value): Home {
  const home = homeOfOperand(context, tile) ?? context.newHomeFor(tile);
  fill(context, tile, home);
  return home;
}

export const homeOfSums = (context: Context, { accumulator, result }: block.DotOp): Home =>
  inherited(context, accumulator, result, () => !accumulator.hasOneUse) ?? writableHomeOf(context, accumulator);

/** For the only result of an `if`: the home of a tile that one branch leaves as it is. */
export function homeOfUnchanged(context: Context, { regions, results }: flow.IfOp): Home | undefined {
  if (results.length !== 1) return undefined;
  const objects = (user: Operation): boolean =>
    !regions.some((region) => region === user.region) || !(user.definition.elementwise || user.is(flow.Yield));
  const homes = regions.map(({ terminator }) => inherited(context, terminator.operands[0], results[0], objects));
  return homes.find((home) => home !== undefined);
}
