/**
 * Gives each accumulator, each left factor from registers and all block scales their columns of tensor memory. Groups of warps drift apart, so each has
 * columns of its own. Within those, what does not live at the same time shares.
 */
import { carriedBy, flow, type Operation, type OpOf, type Value } from "@core/ir";
import { mmaNamed } from "../../analysis/product-layouts.ts";
import { scaleBlocks } from "../../analysis/resident-scales.ts";
import { Role } from "../../ir/block/roles.ts";
import { isTile, layoutOf, type TileType, tileType } from "../../ir/block/types.ts";
import { launchesOf, note } from "../../ir/kernels.ts";
import { groupColumns, leftColumn, scaleSlots, sumsPlace, tensorMemoryOf } from "../../ir/schedule/annotations.ts";
import { Await, channelOf, IssueDot, Ready, StartDot, SumsRing, sumsOf } from "../../ir/schedule/ops.ts";
import { contentOf, type LaunchOp } from "../../ir/thread/ops.ts";
import { roundUp } from "../../layout/extent.ts";
import type { Layout } from "../../layout/layout.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { MmaInstruction, Target } from "../../target/target.ts";
import { slotColumns, type TensorMemory, TensorMemoryMisfit, warpsAcross } from "../../target/tensor-memory.ts";

/** A group's products end on this many barriers in turn, and so no more are in flight. */
export const productBarriers = 4;

/** A pair's second block says on as many more that it is ready for each. */
export const barriersOfGroup = (paired: boolean): number => (paired ? 2 : 1) * productBarriers;

/** A group's products with scales take this many slots for them in turn. */
export const scaleSlotCount = 2;

/** The numbers of the barriers that warps meet at. The block and its roles count up from 0, and groups down from the last. */
export const namedBarriers = 16;

type Start = OpOf<typeof StartDot>;
type Life = readonly [from: number, to: number];

interface Claim {
  readonly columns: number;
  readonly life: Life;
  place(column: number): void;
}

const opsOf = (future: Value): Operation[] => [future.producer ?? future.region.owner, ...future.users];

/** The futures that are one accumulator, since products, loops and branches hand it on. */
function webOf(first: Value): Set<Value> {
  const web = new Set([first]);
  for (const future of web) {
    for (const op of opsOf(future)) {
      const owner = op.is(flow.Yield) ? op.region.owner : op;
      const tuples = owner.is(StartDot)
        ? [[owner.accumulator, owner.result]]
        : owner.is(flow.For)
          ? carriedBy(owner).map(({ initial, argument, yielded, result }) => [initial, argument, yielded, result])
          : owner.is(flow.If)
            ? owner.results.map((result, at) => [result, ...owner.regions.map((side) => side.terminator.operands[at])])
            : [];
      for (const other of tuples.filter((tuple) => tuple.includes(future)).flat()) web.add(other);
    }
  }
  return web;
}

/** The first wait in a product's own region that covers it. */
function waitFor({ result, region }: Start): Operation | undefined {
  const users = [...result.users].filter((user) => user.region === region);
  const next = users.find((user) => user.is(StartDot));
  return users.find((user) => user.is(Await)) ?? (next && waitFor(next));
}

/** The columns that a tile takes, where each instruction's piece has so many registers and so many columns. */
const columnsOf = (tile: Layout, piece: Layout, each: number): number =>
  (tile.size("register") / piece.size("register")) * each;

function claimsOf(team: Operation, target: Target): Claim[] {
  const times = new Map(team.nested.map((op, time) => [op, time]));
  const timeOf = (op: Operation): number => times.get(op) ?? 0;
  const endOf = (op: Operation): number => timeOf(op) + op.nested.length;
  /** All through each loop that it enters from outside. One that nothing awaits may be in flight to the end. */
  function lifeOf(future: Value): Life {
    const born = future.producer ? endOf(future.producer) : timeOf(future.region.owner);
    const uses = [...future.users].map((user) => {
      let last = timeOf(user);
      for (let around = user.parent; around && !future.isDefinedInside(around); around = around.parent)
        if (around.is(flow.For)) last = endOf(around);
      return last;
    });
    return [born, uses.length > 0 ? Math.max(...uses) : future.producer?.is(StartDot) ? times.size : born];
  }

  const seen = new Set<Value>();
  return team.findAll(StartDot).flatMap((start): Claim[] => {
    const [{ instruction, width }, mma] = [start, mmaNamed(start.instruction, target)];
    const claims: Claim[] = [];
    if (!seen.has(start.result)) {
      const web = [...webOf(start.result)];
      const ops = web.flatMap(opsOf);
      const [starts, readies] = [ops.filter((op) => op.is(StartDot)), ops.filter((op) => op.is(Ready))];
      const lives = web.map(lifeOf);
      const isOverwritten = readies.some((op) => lives.some(([from, to]) => from < timeOf(op) && timeOf(op) < to));
      if (isOverwritten || starts.some((other) => other.instruction !== instruction || other.width !== width))
        throw new TensorMemoryMisfit("an accumulator would need two places in tensor memory");
      for (const future of web) seen.add(future);
      claims.push({
        columns: columnsOf((contentOf(start.result) as TileType).layout as Layout, mma.accumulator(width), width),
        life: [Math.min(...lives.flat()), Math.max(...lives.flat())],
        place(column) {
          for (const op of [...starts, ...readies, ...ops.filter((each) => each.is(Await))])
            sumsPlace.set(op, { column, instruction, width });
        },
      });
    }
    if (isTile(start.a)) claims.push(leftClaim(start, mma, timeOf));
    return claims;
  });
}

function leftClaim(start: Start, mma: MmaInstruction, timeOf: (op: Operation) => number): Claim {
  const wait = waitFor(start);
  if (!wait) throw new TensorMemoryMisfit("a left factor in tensor memory would outlive its loop's iteration");
  return {
    columns: columnsOf(layoutOf(start.a), mma.a, (mma.k * tileType(start.a).element.bits) / 32),
    life: [timeOf(start), timeOf(wait)],
    place: (column) => void leftColumn.set(start, column),
  };
}

/** Scales are stored while the product before is in flight, so their slots last. */
function scaleClaims(team: Operation, target: Target, memory: TensorMemory): Claim[] {
  const starts = team.findAll(StartDot).filter(({ aScales }) => aScales);
  const blocks = starts.flatMap((start) => scaleBlocks(start, mmaNamed(start.instruction, target), memory));
  if (blocks.length === 0) return [];
  const widest = Math.max(...blocks.map(({ columns }) => columns));
  const width = roundUp(Math.max(...blocks.map(({ column, columns }) => column + columns)), widest);
  const place = (column: number): void => {
    for (const start of starts) scaleSlots.set(start, { column, width });
  };
  return [{ columns: scaleSlotCount * width, life: [0, Number.POSITIVE_INFINITY], place }];
}

/** The widest first, each at the lowest column that is free for as long as it lives. Gives the columns in all. */
function pack(claims: readonly Claim[], alignment: number): number {
  const placed: (Claim & { readonly column: number })[] = [];
  for (const claim of claims.toSorted((a, b) => b.columns - a.columns)) {
    const rivals = placed.filter(({ life }) => life[0] <= claim.life[1] && claim.life[0] <= life[1]);
    let column = 0;
    for (const rival of rivals.sort((a, b) => a.column - b.column))
      if (column + claim.columns > rival.column)
        column = Math.max(column, roundUp(rival.column + rival.columns, alignment));
    claim.place(column);
    placed.push({ ...claim, column });
  }
  return roundUp(Math.max(0, ...placed.map(({ column, columns }) => column + columns)), alignment);
}

function placeIn(launch: LaunchOp, target: Target, memory: TensorMemory): void {
  const roles = launch.findAll(Role);
  let used = 0;
  for (const ring of launch.findAll(SumsRing)) {
    ring.update({ column: used });
    used += channelOf(ring.channel).depth * slotColumns(sumsOf(ring.result).shape, memory);
  }
  for (const team of roles.length > 0 ? roles : [launch]) {
    const mmas = team.findAll(StartDot).map(({ instruction }) => mmaNamed(instruction, target));
    if (mmas.length === 0) continue;
    const groupWarps = mmas[0].warps;
    const width = pack([...claimsOf(team, target), ...scaleClaims(team, target, memory)], memory.columns.least);
    // Two groups share their columns, where each needs only half of the lanes.
    const abreast = Math.min(...mmas.map(({ m }) => memory.lanes / m));
    groupColumns.set(team, { first: used, width, abreast, groupWarps });
    used += width * Math.ceil(team.warps / groupWarps / abreast);
  }
  if (used === 0) return;
  const { most } = memory.columns;
  if (used > most) throw new TensorMemoryMisfit(`it would take ${used} columns of tensor memory, which has ${most}`);
  const columns = 2 ** Math.ceil(Math.log2(used));
  const groups = launch.findAll(StartDot).length > 0 ? Math.ceil(launch.warps / warpsAcross(memory)) : 0;
  const paired = launch.nested.some((op) => (op.is(StartDot) || op.is(IssueDot)) && op.paired);
  const barrierBytes = target.bulkCopies?.barriers.bytes ?? 0;
  const offset = roundUp(launch.sharedBytes ?? 0, barrierBytes);
  const end = offset + (1 + groups * barriersOfGroup(paired)) * barrierBytes;
  if (end > target.sharedBytes || roles.length + groups >= namedBarriers)
    throw new TensorMemoryMisfit("there is no room for the barriers of products in tensor memory");
  // A block that waited for another's columns could be one that the other waits for. So it is kept out, by its shared memory.
  const toKeepOut = Math.ceil(target.limits.sharedBytesPerSm / (most / columns + 1));
  tensorMemoryOf.set(launch.update({ sharedBytes: Math.max(end, toKeepOut) }), { columns, offset, groups, paired });
  note(launch, `products take ${used} of the ${most} columns of tensor memory`);
}

export const placeTensorMemory: ProgramPass = {
  name: "place-tensor-memory",
  run(program, { target }) {
    if (target.tensorMemory) for (const launch of launchesOf(program)) placeIn(launch, target, target.tensorMemory);
  },
};
