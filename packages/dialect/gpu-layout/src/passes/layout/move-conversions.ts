/**
 * Lowers the total cost of the conversions that assigning layouts has left. Each rule asks for a plan, and acts only if
 * that saves something. A conversion that the author stated is never moved, and no plan looks through one.
 */
import { addCarried, Builder, type Carried, carriedBy, eliminateDeadCode, flow } from "@core/ir";
import { Store } from "../../ir/block/memory.ts";
import { type Conversion, isInferred } from "../../ir/block/tiles.ts";
import { isTile, layoutOf } from "../../ir/block/types.ts";
import { gridsOf } from "../../ir/kernels.ts";
import type { Layout } from "../../layout/layout.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { netCost, Planner, ready } from "./layout-plans.ts";
import { inLayout } from "./layout-propagation.ts";

/** Says whether it changed anything. */
type Rule = (conversion: Conversion, planner: Planner) => boolean;

/** convert(f(x)) → f(convert(x)), as far back and as far out of its loops as pays. It may then be gone. */
const convertEarlier: Rule = (conversion, planner) => {
  const { source, result } = conversion;
  const plan = planner.plan(source, { layout: layoutOf(result), site: conversion, isLastUse: source.users.size === 1 });
  if (netCost(plan) >= planner.costOf(conversion)) return false;
  conversion.replaceWith(plan.carryOut());
  return true;
};

/**
 * f(convert(x)) → convert(f(x)), where f narrows the elements, or joins several converted tiles into one. A result that
 * is only stored need not be converted at all.
 */
const convertLater: Rule = ({ source, result }, planner) => {
  const [from, to] = [layoutOf(source), layoutOf(result)];
  for (let tile = result; tile.users.size === 1; ) {
    const [user] = tile.users;
    if (!user.definition.elementwise) break;
    tile = user.result;
    const plan = planner.plan(tile, { layout: from, site: user.next ?? user, isLastUse: true });
    const [reader] = tile.users;
    const converting = planner.costOfConverting(tile, from, to, user);
    const storing =
      tile.hasOneUse && reader.is(Store)
        ? planner.costOfAccess(reader, from) - planner.costOfAccess(reader, to)
        : Number.POSITIVE_INFINITY;
    if (!plan.retired.has(user) || netCost(plan) + Math.min(converting, storing) >= 0) continue;
    const computed = plan.carryOut();
    user.replaceWith(storing < converting ? computed : inLayout(Builder.before(user), computed, to));
    return true;
  }
  return false;
};

/** Carries a tile in another layout, if what that saves in the loop pays for converting before and after it. */
function carryIn(layout: Layout, loop: flow.ForOp, carried: Carried, planner: Planner): boolean {
  const { initial, argument, yielded, result } = carried;
  const old = layoutOf(argument);
  let replacement = argument;
  const site = loop.body.terminator;
  const first = planner.plan(initial, { layout, site: loop, isLastUse: initial.hasOneUse });
  const given = { argument, layout, plan: ready(() => replacement) };
  const next = planner.plan(yielded, { layout, site, isLastUse: yielded.hasOneUse, carried: given });
  const readers = [...argument.users].filter((user) => !next.retired.has(user));
  const served = readers.filter(isInferred).filter((reader) => layoutOf(reader.result).equals(layout));
  const cost =
    netCost(first) +
    netCost(next) +
    (readers.length > served.length ? planner.costOfConverting(argument, layout, old, site) : 0) +
    planner.costOfConverting(result, layout, old, loop) -
    served.reduce((total, reader) => total + planner.costOf(reader), 0);
  if (cost >= 0) return false;
  const last = addCarried(loop, first.carryOut(), (added) => {
    replacement = added;
    return next.carryOut();
  });
  for (const reader of served) reader.replaceWith(replacement);
  argument.replaceUsesWith(inLayout(Builder.atStart(loop.body), replacement, old));
  result.replaceUsesWith(inLayout(Builder.after(loop), last, old));
  return true;
}

/** for { s = s + convert(x) } → convert(for { s = s + x }) */
const convertAfterLoop: Rule = (conversion, planner) => {
  const loop = conversion.enclosing(flow.For);
  const layout = layoutOf(conversion.source);
  const isCandidate = ({ argument }: Carried): boolean =>
    isTile(argument) && layoutOf(argument).equals(layoutOf(conversion.result));
  return (
    loop !== undefined && carriedBy(loop).some((each) => isCandidate(each) && carryIn(layout, loop, each, planner))
  );
};

const rules: readonly Rule[] = [convertEarlier, convertLater, convertAfterLoop];

/** What one round leaves outside a loop, the next may take out of the loop around that. */
const mostRounds = 8;

export const moveConversions: ProgramPass = {
  name: "move-conversions",
  run(program, { target }) {
    for (const grid of gridsOf(program)) {
      const planner = new Planner(grid, target);
      const improve = (op: Conversion): boolean => {
        const isBetter =
          op.parentRegion !== undefined && planner.costOf(op) > 0 && rules.some((rule) => rule(op, planner));
        // Plans count users, so what one has retired must be gone before the next is made.
        if (isBetter) eliminateDeadCode(grid);
        return isBetter;
      };
      for (let round = 0; round < mostRounds; round++) {
        if (grid.nested.filter(isInferred).filter(improve).length === 0) break;
      }
    }
  },
};
