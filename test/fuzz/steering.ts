/** The ways in which the result of any op steers a kernel: as an index, as a loop's bound, or as a condition. */
import { f32, i32, T, type Traced } from "tilewright";
import {
  converted,
  counting,
  type Expression,
  exactUpTo,
  mapped,
  type Shape,
  tabulated,
  within,
} from "./expression.ts";
import { beside, languageOf, type Site, wide } from "./growth.ts";

/** One integer for each line along `axis`, by a fold or a scan with a function, of one tile or of several. */
function folded(site: Site, shape: Shape, axis: number): Expression {
  const { dice } = site;
  const length = Math.max(2, beside(dice, shape[1 - axis]));
  const x = within(20, site.grow(axis === 0 ? [length, shape[1]] : [shape[0], length], wide(dice)));
  const larger = (a: Traced, b: Traced) => a.maximum(b);
  const [trace, formula] = dice.pick<[(tile: Traced) => Traced, (line: number[]) => number]>([
    [(tile) => T.argmax(tile, axis), (line) => line.indexOf(Math.max(...line))],
    [(tile) => T.argmin(tile, axis), (line) => line.indexOf(Math.min(...line))],
    [(tile) => T.reduce(tile, axis, larger), (line) => Math.max(...line)],
    [(tile) => T.scan(tile, axis, larger).slice(axis, 1, 2), (line) => Math.max(line[0], line[1])],
    [
      (tile) => T.scan([tile, tile.neg()], axis, ([a, b], [c, d]) => [a.add(c), larger(b, d)])[1].min(axis),
      (line) => -line[0],
    ],
  ]);
  return {
    ...{ shape, dtype: i32, bound: Math.max(length, x.bound) },
    trace: (scope) => trace(x.trace(scope)).to(i32),
    evaluate(scope) {
      const matrix = x.evaluate(scope);
      const line = (i: number, j: number) => Array.from({ length }, (_, at) => (axis ? matrix(i, at) : matrix(at, j)));
      return tabulated(shape, (i, j) => formula(line(i, j)));
    },
  };
}

/** Small integers in a column, or one of them, that come from anything. */
function steering(site: Site, rows: number): Expression {
  const { dice } = site;
  if (dice.chance(50)) return folded(site, [rows, 1], rows === 1 ? dice.below(2) : 1);
  // A tile of the usual size meets more of the compiler than a column does.
  const x = within(20, site.grow([rows > 1 ? rows : dice.pick([1, 16, 32]), dice.pick([1, 16, 32])], i32));
  const column = dice.below(x.shape[1]);
  return {
    ...{ shape: [rows, 1], dtype: i32, bound: x.bound },
    trace: (scope) => x.trace(scope).tileAt([0, column], [rows, 1]).load(),
    evaluate(scope) {
      const matrix = x.evaluate(scope);
      return tabulated([rows, 1], (i) => matrix(i, column));
    },
  };
}

/** A read of a tensor, at rows that were computed. */
const indexed = (site: Site, shape: Shape): Expression =>
  site.read(shape, site.dice.pick([...exactUpTo.keys()]), steering(site, site.dice.pick([1, shape[0]])));

/** Rows of a tile, at positions that were computed. */
function gathered(site: Site, shape: Shape): Expression {
  const [positions, x] = [steering(site, shape[0]), site.grow(shape)];
  return {
    ...x,
    trace: (scope) => T.gather(x.trace(scope), positions.trace(scope).broadcast(shape), 0),
    evaluate(scope) {
      const [rows, matrix] = [positions.evaluate(scope), x.evaluate(scope)];
      return tabulated(shape, (i, j) => (rows(i, 0) >= 0 && rows(i, 0) < shape[0] ? matrix(rows(i, 0), j) : 0));
    },
  };
}

const mostSteps = 3;

/** A sum of as many terms as was computed. */
function bounded(site: Site, shape: Shape): Expression {
  const form = site.dice.pick(["serial", "pipelined", "while"] as const);
  const steps = mapped(
    [steering(site, 1)],
    { dtype: i32, bound: mostSteps },
    (count) => count.rem(mostSteps + 1),
    (count) => count % (mostSteps + 1),
  );
  const term = converted(f32, within(1000, site.inside({ count: mostSteps }).grow(shape)));
  return {
    ...{ shape, dtype: f32, bound: mostSteps * term.bound },
    trace(scope) {
      const language = languageOf(site);
      const count = steps.trace(scope).item();
      const [sum, done] = [language.fragment(f32, shape), language.fragment(i32, [])];
      for (const k of form === "while" ? T.while(() => done.lt(count)) : language[form](count)) {
        sum.set(sum.add(term.trace(counting(scope, k))));
        done.set(done.add(1));
      }
      return sum.load();
    },
    evaluate(scope) {
      const length = Math.max(0, steps.evaluate(scope)(0, 0));
      const terms = Array.from({ length }, (_, k) => term.evaluate(counting(scope, k)));
      return tabulated(shape, (i, j) => terms.reduce((sum, matrix) => sum + matrix(i, j), 0));
    },
  };
}

/** A branch on what was computed. */
function conditional(site: Site, shape: Shape): Expression {
  const [number, usual] = [steering(site, 1), site.grow(shape)];
  const odd = site.grow(shape, usual.dtype);
  return {
    ...{ shape, dtype: usual.dtype, bound: Math.max(usual.bound, odd.bound) },
    trace(scope) {
      const state = languageOf(site).fragment(usual.trace(scope).to(usual.dtype));
      T.if(number.trace(scope).item().rem(2).ne(0), () => state.set(odd.trace(scope)));
      return state.load();
    },
    evaluate: (scope) => (number.evaluate(scope)(0, 0) % 2 !== 0 ? odd : usual).evaluate(scope),
  };
}

export const waysToSteer: readonly ((site: Site, shape: Shape) => Expression)[] = [
  ...[indexed, indexed],
  ...[gathered, bounded, conditional],
];
