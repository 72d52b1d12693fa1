/**
 * Reductions, folds and scans become tile arithmetic, one digit of the axis at a time. A step takes the tiles apart by that digit,
 * which is free in registers and a shuffle among lanes, and combines the parts into tiles that lack it.
 */
import {
  applyPatterns,
  arithmetic,
  Builder,
  flow,
  i32,
  type Pattern,
  pattern,
  type Rewriter,
  type Value,
} from "@core/ir";
import { combineTiles, Fold, type FoldOp, Scan, type ScanOp } from "../../ir/block/combining.ts";
import { Iota, Reduce } from "../../ir/block/tiles.ts";
import { layoutOf, tileType } from "../../ir/block/types.ts";
import { Stretch, Unzip } from "../../ir/schedule/ops.ts";
import { binaryPart, product } from "../../layout/extent.ts";
import type { Layout, PlacedDigit } from "../../layout/layout.ts";
import {
  digitsAlong,
  gatheredAcrossWarps,
  gatheredIntoLanes,
  scatteredOverLane,
  withoutDigit,
} from "../../layout/reshaping.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { inLayout } from "./layout-propagation.ts";

/** One tile for each of the op's sources. */
type Tuple = readonly Value[];

/**
 * The tuple for each value of one digit. `choose` picks it from those along the axis, and may name more after it: if they
 * are warp digits, all come through shared memory together. If it `scatters`, each of two lanes keeps half of what both would.
 */
function takeApart(
  builder: Builder,
  tuple: Tuple,
  axis: number,
  choose: (digits: PlacedDigit[]) => PlacedDigit[],
  scatters = false,
): Tuple[] {
  const given = layoutOf(tuple[0]);
  const chosen = choose(digitsAlong(given, axis));
  const [digit] = chosen;
  const layout = digit.input === "warp" ? gatheredAcrossWarps(given, chosen) : given;
  const rest = withoutDigit(layout, axis, digit);
  const parts = tuple.map((tile) => {
    const type = tileType(tile).withLayout(scatters && digit.input === "lane" ? scatteredOverLane(rest, digit) : rest);
    const fields = { source: inLayout(builder, tile, layout), axis, step: digit.basis[axis] };
    return builder.create(Unzip, fields, Array(digit.radix).fill(type)).results;
  });
  return parts[0].map((_, value) => parts.map((results) => results[value]));
}

function finish(op: FoldOp | ScanOp, tuple: Tuple, rewrite: Rewriter): void {
  rewrite.replace(op, ...tuple.map((tile, at) => inLayout(rewrite, tile, layoutOf(op.results[at]))));
}

const nearestFirst = ["register", "lane", "warp"];
/** The last register digit goes first, which halves a vector without interleaving it. */
const turnOf = ({ input, place }: PlacedDigit): number => (input === "register" ? -place : place);

/** How many partial results a thread reads by itself. It always keeps two digits, four warps' worth, since a shuffle costs what those do. */
const [mostRead, digitsKept] = [64, 2];

/** Where only the warps' results are left, and those are many, the lanes that hold the same ones share out their reading. */
function sharedAmongLanes(builder: Builder, totals: Tuple, axis: number): Tuple {
  const given = layoutOf(totals[0]);
  const digits = digitsAlong(given, axis);
  const count = given.size("register") * given.shape[axis];
  if (count <= mostRead || digits.some(({ input }) => input !== "warp")) return totals;
  const layout = gatheredIntoLanes(given, digits.slice(digitsKept));
  const rest = digitsAlong(layout, axis).filter(({ input }) => input === "warp");
  return totals.map((tile) => inLayout(builder, tile, gatheredAcrossWarps(layout, rest)));
}

/**
 * Whether the lanes do a reduce-scatter. A thread with 8 totals then shuffles 4, 2, 1, 1 and 1 of them, and not 8 at every step.
 * It takes 8 more to gather them again, which fewer steps or totals would not repay.
 */
function paysToScatter(layout: Layout, axis: number): boolean {
  const digits = digitsAlong(layout, axis);
  const along = (input: string): PlacedDigit[] => digits.filter((digit) => digit.input === input);
  const totals = layout.size("register") / product(along("register").map(({ radix }) => radix));
  return binaryPart(totals) >= 4 && along("lane").length >= 3;
}

/** Any order will do, so what a thread holds itself goes first, and little is left to move. */
const expandFold = ({ hasSlowShuffles }: Target): Pattern =>
  pattern(Fold, (fold, rewrite) => {
    const { axis, combiner } = fold;
    const cheapest = (digits: PlacedDigit[]): PlacedDigit[] =>
      digits.sort((a, b) => nearestFirst.indexOf(a.input) - nearestFirst.indexOf(b.input) || turnOf(a) - turnOf(b));
    const scatters = hasSlowShuffles && paysToScatter(layoutOf(fold.sources[0]), axis);
    let totals: Tuple = fold.sources;
    while (tileType(totals[0]).shape[axis] > 1) {
      totals = takeApart(rewrite, sharedAmongLanes(rewrite, totals, axis), axis, cheapest, scatters).reduce(
        (left, right) => combineTiles(rewrite, combiner, left, right),
      );
    }
    finish(fold, totals, rewrite);
  });

/** reduce(x) → fold(x) */
const reduceByFolding = pattern(Reduce, (op, rewrite) => {
  const { source, kind, axis, result } = op;
  const fold = rewrite.create(Fold, { sources: [source], axis }, [result.type]);
  const [left, right] = [0, 1].map(() => fold.combiner.addArgument(tileType(source).element));
  const inner = Builder.atEnd(fold.combiner);
  inner.create(flow.Yield, { values: [arithmetic(inner)[kind](left, right)] });
  rewrite.replace(op, fold.result);
});

/** After each step, `prefixes` is a scan within runs of `length`, and `totals` has one element for each run. */
const expandScan = pattern(Scan, (scan, rewrite) => {
  const { axis, combiner, sources } = scan;
  const { div, equal, rem, select } = arithmetic(rewrite);
  const whole = tileType(sources[0]);
  const coordinate = rewrite.value(Iota, { axis }, whole.withElement(i32));
  let [prefixes, totals]: Tuple[] = [sources, sources];
  for (let length = 1; length < whole.shape[axis]; ) {
    const [first, ...later] = takeApart(rewrite, totals, axis, ([lowest]) => [lowest]);
    const digit = rem(div(coordinate, length), later.length + 1);
    const before = prefixes;
    totals = first;
    for (const [at, part] of later.entries()) {
      const stretched = totals.map((source, which) => rewrite.value(Stretch, { source, axis }, sources[which].type));
      const isThisPart = equal(digit, at + 1);
      const extended = combineTiles(rewrite, combiner, stretched, before);
      prefixes = prefixes.map((kept, which) => select(isThisPart, extended[which], kept));
      totals = combineTiles(rewrite, combiner, totals, part);
    }
    length *= later.length + 1;
  }
  finish(scan, prefixes, rewrite);
});

export const expandCombiners: ProgramPass = {
  name: "expand-combiners",
  run: (program, { target }) => applyPatterns(program, [reduceByFolding, expandFold(target), expandScan]),
};
