/**
 * With accumulators in tensor memory, products of shared matrices need no registers. So one warp issues them all, and the warps that
 * computed keep only the epilogue. The accumulators become slots of a channel between the two:
 *
 *   issuer     │ tile 0 → slot 0 │ tile 1 → slot 1 │ tile 2 → slot 0 │
 *   epilogue                     │ slot 0 → c │    │ slot 1 → c │
 */
import {
  arithmetic,
  Builder,
  constantOf,
  eliminateDeadCode,
  flow,
  type Operation,
  type Scalar,
  type Value,
} from "@core/ir";
import { buffersWrittenBy, inputsOfAccess, isHeldByAll, isRepeatable } from "../../analysis/dependence.ts";
import { mmaNamed } from "../../analysis/product-layouts.ts";
import { accessesOf, planSharedMemory } from "../../analysis/shared-memory.ts";
import { type Sum, sumsIn } from "../../analysis/sums.ts";
import { windowOf } from "../../ir/block/memory.ts";
import { Role, type RoleOp } from "../../ir/block/roles.ts";
import { Dot, type DotOp } from "../../ir/block/tiles.ts";
import { isTile, layoutOf, registersOf, tileType } from "../../ir/block/types.ts";
import { launchesOf, note } from "../../ir/kernels.ts";
import { residentBlocks } from "../../ir/schedule/annotations.ts";
import * as schedule from "../../ir/schedule/ops.ts";
import { FutureType, type LaunchOp } from "../../ir/thread/ops.ts";
import { range } from "../../layout/extent.ts";
import { isCopy } from "../../layout/layout.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { type Target, usesTensorMemory } from "../../target/target.ts";
import { slotColumns, type TensorMemory } from "../../target/tensor-memory.ts";
import { issuingRegisters } from "./place-roles.ts";
import { hasRoles } from "./plan-channels.ts";
import { actsOnOthers } from "./specialise-warps.ts";
import { leaveReleasesToProducts, positionAt, takeTurn } from "./turns.ts";

/** What an epilogue needs besides its accumulators. */
const workingRegisters = 64;

/** The address of tensor memory, and two barriers for each of two slots. */
const addedBarriers = 5;

const channelFeeding = (factor: Value): Value | undefined =>
  isTile(factor) ? undefined : schedule.storageOf(windowOf(factor).base).definedBy(schedule.Ring)?.channel;

/** No other variable is left. */
const isPosition = ({ producer }: Value): boolean => producer?.is(flow.Variable) || producer?.is(flow.Read) || false;

const factorsOf = (team: Operation): Value[] => team.findAll(Dot).flatMap(({ a, b }) => [a, b]);

const columnsOf = (sums: readonly Sum[], memory: TensorMemory): number =>
  sums.reduce((total, { end }) => total + slotColumns(tileType(end).shape, memory), 0);

const producerOf = ({ end }: Sum): Operation => end.producer as Operation;

const lastOf = (sums: readonly Sum[]): Operation =>
  sums.map(producerOf).reduce((last, op) => (last.precedes(op) ? op : last));

/** Why a lone warp could not issue a product. */
function whyNotIssued(dot: DotOp, team: RoleOp, target: Target, memory: TensorMemory): string | undefined {
  const mma = mmaNamed(dot.instruction, target);
  if (!usesTensorMemory(mma) || mma.m !== memory.lanes || layoutOf(dot.result).placed("warp").some(isCopy))
    return `its groups of warps do not each take ${memory.lanes} rows at a time in tensor memory`;
  const isOnlyMultiplied = (channel: Value | undefined): boolean =>
    channel !== undefined &&
    [...channel.users]
      .flatMap((ring) => (ring.is(schedule.Ring) ? accessesOf(ring.result) : []))
      .every((op) => op.is(Dot) || !op.isInside(team));
  if (dot.aScales || ![dot.a, dot.b].map(channelFeeding).every(isOnlyMultiplied))
    return "the warps that compute touch a factor or its scales";
  const inputs = [dot.a, dot.b].flatMap((factor) => [...inputsOfAccess(dot, factor, team)]);
  const written = buffersWrittenBy(team.parent as Operation);
  const isKnown = (value: Value): boolean =>
    !value.isDefinedInside(team) || isPosition(value) || (isHeldByAll(value) && isRepeatable(value, written));
  return inputs.every(isKnown) ? undefined : "whether a product runs is not known ahead";
}

function whyTogether(launch: LaunchOp, team: RoleOp, sums: readonly Sum[], target: Target, memory: TensorMemory) {
  const [{ region }, { limits, waveSize, bulkCopies }] = [sums[0].end, target];
  const isApart =
    sums.every(({ start, end }) => constantOf(start) !== undefined && end.region === region) &&
    sums.every(({ end }) => [...end.users].every((user) => lastOf(sums).precedes(user.ancestorIn(region) ?? user)));
  if (!isApart) return "its accumulators do not start from constants, and end together";
  // Only products of one shape are sure to run in order.
  if (sums.some(({ products }) => products.some(({ instruction }) => instruction !== products[0].instruction)))
    return "products of different instructions add to one accumulator";
  const others = 2 * (bulkCopies?.handOver.warps ?? 0);
  const registers = (limits.registersPerSm / waveSize - others * issuingRegisters) / team.warps;
  const hasRoom =
    team.warps + others <= limits.warpsPerBlock &&
    sums.reduce((total, { end }) => total + registersOf(end), workingRegisters) <= registers &&
    columnsOf(sums, memory) <= memory.columns.most &&
    planSharedMemory(launch, target).bytes + addedBarriers * (bulkCopies?.barriers.bytes ?? 0) <= target.sharedBytes;
  if (!hasRoom) return "the block has no room for another role";
  return team.findAll(Dot).flatMap((dot) => whyNotIssued(dot, team, target, memory) ?? [])[0];
}

/** A sum of zero whose first product always runs needs nothing in its slot. */
const needsPreset = ({ start, end, products: [first] }: Sum): boolean =>
  !Object.is(constantOf(start), 0) || first.region !== end.region;

const isTurnOn = (op: Operation, channels: readonly Value[]): boolean =>
  (op.is(schedule.Wait) || op.is(schedule.Release)) && channels.includes(op.channel);

/** `rings` are in the order of the role's sums, and `feeds` are the channels of their factors. */
function keepProducts(role: RoleOp, channel: Value, rings: readonly Value[], feeds: readonly Value[]): void {
  const sums = sumsIn(role) as Sum[];
  const dropped = role.nested.filter((op) => actsOnOthers(op) && !op.is(Dot) && !isTurnOn(op, feeds));
  const variable = positionAt(Builder.atStart(role.body));
  const opening = Builder.before(role.findAll(Dot)[0].ancestorIn(sums[0].end.region) as Operation);
  const position = opening.value(flow.Read, { variable });
  opening.create(schedule.ClaimSums, { channel, position });
  const closing = Builder.after(lastOf(sums));
  takeTurn(closing, channel, variable, (turn) => closing.create(schedule.ReleaseAfterProducts, { ...turn, warps: 1 }));
  for (const wait of role.findAll(schedule.Wait).filter((op) => feeds.includes(op.channel)))
    if (schedule.channelOf(wait.channel).paired)
      Builder.after(wait).create(schedule.Relay, { channel: wait.channel, position: wait.position });
  for (const [at, sum] of sums.entries())
    for (const { a, b, paired, result } of sum.products) {
      const accumulates = needsPreset(sum) || result !== sum.products[0].result;
      const fields = { a, b, sums: rings[at], position, accumulates, paired };
      Builder.before(result.producer as Operation).create(schedule.IssueDot, fields);
    }
  for (const dot of role.findAll(Dot)) dot.replaceWith(dot.accumulator);
  for (const op of dropped) op.erase();
}

function keepEpilogue(
  role: RoleOp,
  sums: readonly Sum[],
  channel: Value,
  rings: readonly Value[],
  feeds: readonly Value[],
): void {
  const offer = (builder: Builder, turn: schedule.Turn, isTaken = true): void => {
    for (const [at, sum] of sums.entries()) {
      if (!isTaken || !needsPreset(sum)) continue;
      const tile = arithmetic(builder).number(constantOf(sum.start) as Scalar, sum.end.type);
      builder.create(schedule.PresetSums, { tile, sums: rings[at], position: turn.position });
    }
    builder.create(schedule.OfferSums, turn);
  };
  const [top, last] = [Builder.atStart(role.body), lastOf(sums)];
  top.location = last.location;
  const variable = positionAt(top);
  for (const _ of range(schedule.channelOf(channel).depth))
    takeTurn(top, channel, variable, (turn) => offer(top, turn));
  const builder = Builder.after(last);
  takeTurn(builder, channel, variable, (turn) => {
    builder.create(schedule.TakeSums, turn);
    for (const [at, { end }] of sums.entries())
      end.replaceUsesWith(
        builder.value(schedule.LoadSums, { sums: rings[at], position: turn.position }).named(end.name),
      );
    offer(builder, turn, last.enclosing(flow.For) !== undefined);
  });
  for (const dot of role.findAll(Dot)) dot.replaceWith(dot.accumulator);
  for (const op of role.nested.filter((each) => isTurnOn(each, feeds))) op.erase();
}

function separate(launch: LaunchOp, sums: readonly Sum[], depth: number, paired: boolean | undefined): void {
  const [producer, team] = launch.findAll(Role);
  const feeds = [...new Set(factorsOf(team).flatMap((factor) => channelFeeding(factor) ?? []))];
  const builder = Builder.before(producer);
  for (const feed of feeds) schedule.channelOf(feed).update({ paired });
  const channel = builder.value(schedule.Channel, { depth, transport: "barriers", fillers: [0], paired }).named("sums");
  const rings = sums.map(({ end, products: [{ instruction = "", width = 0 }] }) =>
    builder.value(schedule.SumsRing, { channel, instruction, width }, new FutureType(tileType(end))).named(end.name),
  );
  keepProducts((Builder.before(team).clone(team) as RoleOp).update({ warps: 1 }), channel, rings, feeds);
  keepEpilogue(team, sums, channel, rings, feeds);
  for (const feed of feeds) leaveReleasesToProducts(feed, 1);
  residentBlocks.set(launch, undefined);
}

function consider(launch: LaunchOp, target: Target, memory: TensorMemory, isCapped: boolean): void {
  const [[first], [, team]] = [launch.findAll(Dot), launch.findAll(Role)];
  if (!first) return;
  const sums = hasRoles(launch) && !isCapped ? sumsIn(team) : undefined;
  const obstacle = sums ? whyTogether(launch, team, sums, target, memory) : "no one warp can issue its products";
  const { paired } = first;
  if (!sums || obstacle) return;
  // With one tile there is nothing to overlap, and several blocks on a multiprocessor overlap each other.
  const repeats = lastOf(sums).enclosing(flow.For) !== undefined;
  if (!paired && (!repeats || residentBlocks.of(launch))) return;
  const alternates = repeats && 2 * columnsOf(sums, memory) <= memory.columns.most;
  if (repeats)
    note(first, `the epilogue overlaps the next products${alternates ? ", on accumulators that alternate" : ""}`);
  separate(launch, sums, alternates ? 2 : 1, paired);
}

export const separateEpilogue: ProgramPass = {
  name: "separate-epilogue",
  run(program, { target }) {
    if (!target.tensorMemory) return;
    for (const launch of launchesOf(program))
      consider(launch, target, target.tensorMemory, program.options?.maxRegisters !== undefined);
    eliminateDeadCode(program);
  },
};
