/**
 * Gives every tile a layout over its team's threads. What the author states is kept. A few ops care, and the rest follow
 * them: a product first, then the largest access to global memory.
 */

import { type Operation, Refusal, type Value } from "@core/ir";
import { mmaNamed, productLayouts } from "../../analysis/product-layouts.ts";
import { analyseWindows, globalRun } from "../../analysis/windows.ts";
import { Gather, Load, Store, windowOf } from "../../ir/block/memory.ts";
import { type TeamOp, teamsOf } from "../../ir/block/roles.ts";
import { Atomic, type AtomicOp, Scatter } from "../../ir/block/scatter.ts";
import { ConvertLayout, Dot } from "../../ir/block/tiles.ts";
import { isTile, tileType } from "../../ir/block/types.ts";
import { coalescedLayout, regroupedLayout, whyUnfit } from "../../layout/distributed.ts";
import { product } from "../../layout/extent.ts";
import type { Layout } from "../../layout/layout.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { LayoutPropagation } from "./layout-propagation.ts";

/** A larger tile is not worth the shared memory that converting it for an atomic would take. */
const mostAtomicConversionBytes = 16 * 1024;

/** A thread is given no more neighbours than the longest vector has, however long a run repeats one element. */
const mostNeighbours = 16;

/** How the elements lie in the tensor to or from which `access` moves a tile. With no access, as it would suit most. */
function runsOf(tile: Value, access: Operation | undefined): ReturnType<typeof globalRun> {
  const { shape, element } = tileType(tile);
  if (access?.is(Load) || access?.is(Store)) return globalRun(windowOf(access.window));
  const proved = access?.is(Gather) || access?.is(Scatter) || access?.is(Atomic) ? access.runs : undefined;
  if (proved) return { axis: proved.axis, run: Math.min(proved.run, mostNeighbours) };
  return { axis: shape.length - 1, run: access ? 1 : 128 / Math.max(32, element.bits) };
}

/** So many lanes' vectors are neighbours. More would take another round of selects. */
const lanesToARow = 4;

/** A product leaves pairs in a thread. Shuffles make the atomic's longest vectors of them. */
function inLongerRuns({ runs }: AtomicOp, layout: Layout): Layout {
  if (!runs || layout.run(runs.axis) >= runs.run) return layout;
  return regroupedLayout(layout, runs.axis, runs.run, lanesToARow) ?? layout;
}

/** Sixteen times a thread's registers. A vendor's compiler would take many minutes over more. */
const mostElementsHeld = 4096;

function refuseCrowding({ results, location }: Operation): void {
  for (const { layout, shape } of results.filter(isTile).map(tileType)) {
    const held = layout?.size("register") ?? 0;
    if (held <= mostElementsHeld) continue;
    const reason = `each thread would hold ${held} elements of this [${shape.join(", ")}] tile, and may hold ${mostElementsHeld}`;
    throw new Refusal(reason, { location, notes: ["use more warps, or loop over smaller tiles"] });
  }
}

function assign(team: TeamOp, target: Target): void {
  const threads = { waveSize: target.waveSize, warps: team.warps };
  const plain = (tile: Value, access?: Operation): Layout => {
    const { axis, run } = runsOf(tile, access);
    return coalescedLayout(tileType(tile).shape, axis, run, threads);
  };
  const propagation = new LayoutPropagation(team, { plain });
  for (const conversion of team.findAll(ConvertLayout)) {
    const stated = tileType(conversion.result).layout;
    const fault = stated && whyUnfit(stated, threads);
    if (fault) throw new Refusal(`this layout ${fault}`, { location: conversion.location });
    if (stated) propagation.pin(conversion.update({ stated: true }), stated);
  }
  for (const dot of team.findAll(Dot)) {
    const { result, a, b, extras, width } = productLayouts(dot, mmaNamed(dot.instruction, target));
    dot.update({ width });
    propagation.pin(dot, result, [a, b, undefined, ...extras]);
  }
  propagation.spread();
  // An atomic's vectors are short, so its lanes should be neighbours. That anchor spreads no further: all else is better off with runs.
  for (const atomic of team.findAll(Atomic)) {
    const { shape, element } = tileType(atomic.result);
    propagation.revise(atomic, (layout) => inLongerRuns(atomic, layout));
    if ((product(shape) * element.bits) / 8 <= mostAtomicConversionBytes)
      propagation.pin(atomic, plain(atomic.result, atomic));
  }
  propagation.finish();
  for (const op of team.nested) refuseCrowding(op);
}

export const assignLayouts: ProgramPass = {
  name: "assign-layouts",
  run(program, { target }) {
    analyseWindows(program);
    for (const team of teamsOf(program)) assign(team, target);
  },
};
