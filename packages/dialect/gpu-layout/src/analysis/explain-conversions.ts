/** Why a tile must change its layout: which op decided the layout on each side of a conversion. */
import { carriedBy, flow, formatLocation, type Operation, sameType, type Value } from "@core/ir";
import { Gather, isGlobal, Load, Store } from "../ir/block/memory.ts";
import { Atomic, Scatter } from "../ir/block/scatter.ts";
import type { Conversion } from "../ir/block/tiles.ts";
import { ConvertLayout, Dot, isStated } from "../ir/block/tiles.ts";
import { isTile } from "../ir/block/types.ts";
import { Stretch, Unzip } from "../ir/schedule/ops.ts";

const nouns = new Map<unknown, string>([
  [ConvertLayout, "convertLayout"],
  [Dot, "product"],
  [Gather, "load"],
  [Scatter, "store"],
  [Unzip, "reduction or scan"],
  [Stretch, "scan"],
  [flow.For, "loop"],
  [flow.If, "branch"],
]);

function describe(op: Operation): string {
  if (op.is(flow.Yield) && op.parent) return describe(op.parent);
  const noun = nouns.get(op.definition) ?? op.name.slice(op.name.indexOf(".") + 1).replaceAll("_", " ");
  return `the ${noun}${op.location ? ` at ${formatLocation(op.location)}` : ""}`;
}

/** The ops that care for a tile's layout, in the order in which they anchor theirs. */
const deciders: readonly ((op: Operation, tile: Value) => boolean)[] = [
  (op, tile) => isStated(op) && op.result === tile,
  (op) => op.is(Dot),
  (op) => op.is(Atomic),
  (op) => op.is(Gather) || op.is(Scatter) || ((op.is(Load) || op.is(Store)) && isGlobal(op.window)),
];

const opsAt = (tile: Value): Operation[] => [tile.producer ?? tile.region.owner, ...tile.users];

/** The tiles whose layouts `op` ties to that of `tile`. */
function tiedBy(op: Operation, tile: Value): readonly Value[] {
  const owner = op.is(flow.Yield) ? (op.parent as Operation) : op;
  const together = owner.is(flow.For)
    ? carriedBy(owner).map((carried) => Object.values(carried))
    : owner.is(flow.If)
      ? owner.results.map((result, at) => [result, ...owner.regions.map(({ terminator }) => terminator.operands[at])])
      : op.is(Dot)
        ? [[op.accumulator, op.result]]
        : [[...op.operands, ...op.results]];
  const changesLayout = op.is(ConvertLayout) && !sameType(op.source.type, op.result.type);
  return changesLayout
    ? []
    : together
        .filter((tiles) => tiles.includes(tile))
        .flat()
        .filter(isTile);
}

/** Of the strongest anchors that reach a tile without a conversion, the nearest. */
function deciderOf(tile: Value): Operation | undefined {
  const reached = new Set([tile]);
  for (const each of reached) for (const op of opsAt(each)) for (const tied of tiedBy(op, each)) reached.add(tied);
  const candidates = deciders.flatMap((decides) =>
    [...reached].flatMap((each) => opsAt(each).filter((op) => decides(op, each))),
  );
  return candidates[0];
}

/** Ends the sentence "it changes its layout, since …". */
export function reasonFor(conversion: Conversion): string {
  const { source, result } = conversion;
  const giver = deciderOf(source) ?? opsAt(source)[0];
  const given = `another layout than ${describe(giver)} gives`;
  if (isStated(conversion)) return `it is stated to have ${given}`;
  const [user = conversion] = result.users;
  if (user.is(Unzip) && user.location === conversion.location) return "this combines what several warps hold";
  if (user.is(Dot)) {
    const operand = [
      "left operand",
      "right operand",
      "addend",
      user.positions ? "positions" : "left scales",
      "right scales",
    ][user.operands.indexOf(result)];
    return `${describe(user)} takes its ${operand} in ${given}`;
  }
  const decider = deciderOf(result);
  const follows = decider && decider !== user && decider !== giver ? `, to suit ${describe(decider)},` : "";
  return `${describe(user)}${follows} takes it in ${given}`;
}
