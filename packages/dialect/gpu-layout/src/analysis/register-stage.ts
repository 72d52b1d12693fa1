/** With no asynchronous copies, a load is in flight only while it has registers to land in. They are a stage of the pipeline. */
import { flow, type Operation, type OpOf, type Value } from "@core/ir";
import { windowOf } from "../ir/block/memory.ts";
import { Program } from "../ir/block/program.ts";
import { teamOf } from "../ir/block/roles.ts";
import { Dot, type DotOp, depthOf } from "../ir/block/tiles.ts";
import { isTile, matrixType, registersOf, TileType, tileType, windowType } from "../ir/block/types.ts";
import { type ChannelOp, CopyAsync, type CopyAsyncOp, GatherAsync, Wait } from "../ir/schedule/ops.ts";
import type { Target } from "../target/target.ts";
import { copyLayout, innerAxisOf } from "./copy-layout.ts";
import { mmaNamed, productLayouts } from "./product-layouts.ts";
import { globalRun } from "./windows.ts";

export type ChannelCopy = CopyAsyncOp | OpOf<typeof GatherAsync>;

export const copiesOf = (channel: Value): ChannelCopy[] =>
  [...channel.users].filter((op) => op.is(CopyAsync) || op.is(GatherAsync));

/** Anything narrower is packed as soon as it is loaded, and so waited for at once. */
export const movesWords = (bytes: number): boolean => bytes >= 4;

/** The tile that holds what a copy has loaded. */
export function stagedType(copy: ChannelCopy, warps: number, { waveSize }: Target): TileType {
  const { element, shape } = windowType(copy.target);
  if (copy.is(GatherAsync)) return tileType(copy.mask).withElement(element);
  return new TileType(
    element,
    shape,
    copyLayout(windowOf(copy.source), innerAxisOf(windowOf(copy.target)), { waveSize, warps }),
  );
}

/** Left for addresses, masks and counters. */
const reservedRegisters = 32;

const sum = (terms: readonly number[]): number => terms.reduce((total, term) => total + term, 0);

/** Factors in shared memory are loaded a step along K at a time. */
export function stepRegisters(dot: DotOp, target: Target): number {
  const mma = mmaNamed(dot.instruction, target);
  const { a, b } = productLayouts(dot, mma);
  const { element } = matrixType(dot.a);
  const elements = sum(
    [isTile(dot.a) ? undefined : a, isTile(dot.b) ? undefined : b].map((layout) => layout?.size("register") ?? 0),
  );
  return (elements * element.bits * mma.k) / (32 * depthOf(dot));
}

/** The tiles that the loop carries or outlives. */
export function tilesHeldThrough(loop: flow.ForOp): Value[] {
  const isLater = (user: Operation): boolean => user !== loop && !user.ancestorIn(loop.region)?.precedes(loop);
  const earlier = loop.region.operations.filter((op) => op.precedes(loop)).flatMap(({ results }) => results);
  return [...loop.results, ...earlier.filter(({ users }) => [...users].some(isLater))].filter(isTile);
}

/** An estimate: those, the largest of its others, and its products' factors. */
function registersHeldIn(loop: flow.ForOp, target: Target): number {
  const sizesOf = (values: readonly Value[]): number[] => values.filter(isTile).map(registersOf);
  const passing = loop.nested.flatMap(({ results }) => results).filter(({ users }) => !users.has(loop.body.terminator));
  return (
    sum(sizesOf(tilesHeldThrough(loop))) +
    Math.max(0, ...sizesOf(passing)) +
    Math.max(0, ...loop.findAll(Dot).map((dot) => stepRegisters(dot, target)))
  );
}

/** Why registers cannot hold a stage of this channel, if they cannot. */
export function whyNoRegisterStage({ result: channel }: ChannelOp, target: Target): string | undefined {
  const copies = copiesOf(channel);
  const isNarrow = (copy: ChannelCopy): boolean =>
    copy.is(CopyAsync) &&
    !movesWords((globalRun(windowOf(copy.source)).run * windowType(copy.source).element.bits) / 8);
  if (copies.some(isNarrow)) return "its rows are not aligned to 4 bytes";
  const loop = [...channel.users].find((op) => op.is(Wait))?.enclosing(flow.For) as flow.ForOp;
  const { warps } = teamOf(loop);
  const { registersPerThread, registersPerSm } = target.limits;
  const cap = loop.enclosing(Program)?.options?.maxRegisters ?? registersPerThread;
  const available = Math.min(cap, registersPerThread, registersPerSm / (warps * target.waveSize));
  const types = copies.map((copy) => stagedType(copy, warps, target));
  const needed = sum(types.map(({ element, layout }) => ((layout?.size("register") ?? 0) * element.bits) / 32));
  const spare = available - reservedRegisters - registersHeldIn(loop, target);
  return needed > spare
    ? `that would take ${needed} registers, which a thread cannot spare; try smaller tiles, or more warps`
    : undefined;
}
