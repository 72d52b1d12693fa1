/** The ways in which an expression grows. Each makes one of about the shape that is asked for, from others that it asks for in turn. */
import {
  B,
  bf16,
  type DType,
  f8e4m3,
  f16,
  f32,
  i8,
  i32,
  index,
  T,
  type Tile,
  type Traced,
  type View,
} from "tilewright";
import { sumOver } from "../cases/case.ts";
import type { Dice } from "./dice.ts";
import {
  Affine,
  converted,
  counting,
  type Expression,
  exactUpTo,
  mapped,
  naming,
  type Shape,
  tabulated,
  within,
} from "./expression.ts";

/** Where an expression stands. */
export interface Site {
  readonly dice: Dice;
  readonly inBlocks: boolean;
  /** How many values each counter around it takes. */
  readonly counts: readonly number[];
  /** Any expression of exactly this shape, in this type if one is given. */
  grow(shape: Shape, dtype?: DType): Expression;
  /** `shift` is added to the rows that are read. It has one element, or one for each row. */
  read(shape: Shape, dtype: DType, shift?: Expression): Expression;
  inside(changes: { readonly count?: number; readonly known?: Expression }): Site;
  fresh(): string;
}

export const randomExtent = (dice: Dice): number =>
  dice.pick([16, 16, 32, 32, 64, 64, 64, 128, 1, 2, 4, 8, 3, 24, 48, 80, 96, 13]);

/** An extent with which a tile of `other` stays small. */
export const beside = (dice: Dice, other: number): number => Math.min(randomExtent(dice), other > 64 ? 64 : 128);

export const wide = (dice: Dice): DType => dice.pick([f32, f32, i32]);
export const languageOf = ({ inBlocks }: Site) =>
  (inBlocks ? { ...B, fragment: B.variable, pipelined: B.range, gemm: B.dot } : T) as typeof T;

export const reference = (
  name: string,
  { shape, dtype, bound }: Pick<Expression, "shape" | "dtype" | "bound">,
): Expression => ({
  ...{ shape, dtype, bound },
  trace: ({ named }) => (named.get(name) as View).to(dtype),
  evaluate: ({ named }) => named.get(name) as (i: number, j: number) => number,
});

function arithmetic(site: Site, shape: Shape): Expression {
  const { dice } = site;
  const dtype = dice.pick([f32, f32, f16, bf16, i32, i8]);
  const limit = Math.floor(Math.sqrt(exactUpTo.get(dtype) ?? 0));
  const other = dice.pick<Shape>([shape, shape, [shape[0], 1], [1, shape[1]]]);
  const operands = dice.shuffled([shape, other]).map((each) => within(limit, site.grow(each, dtype)));
  const [a, b] = operands.map(({ bound }) => bound);
  const of = (bound: number, trace: (x: Traced, y: Traced) => Traced, formula: (x: number, y: number) => number) =>
    mapped(operands, { dtype, bound }, trace, formula);
  return dice.pick([
    of(
      a + b,
      (x, y) => x.add(y),
      (x, y) => x + y,
    ),
    of(
      a + b,
      (x, y) => x.sub(y),
      (x, y) => x - y,
    ),
    of(
      a * b,
      (x, y) => x.mul(y),
      (x, y) => x * y,
    ),
    of(Math.max(a, b), (x, y) => x.maximum(y), Math.max),
    of(
      Math.max(a, b),
      (x, y) => x.lt(y).select(y.neg(), x),
      (x, y) => (x < y ? -y : x),
    ),
  ]);
}

const activations = {
  sigmoid: (x: number) => 1 / (1 + Math.exp(-x)),
  silu: (x: number) => x / (1 + Math.exp(-x)),
  softplus: (x: number) => Math.log1p(Math.exp(x)),
  log1p: (x: number) => Math.log1p(x),
};

/** At these few arguments, no value comes near a tie of the rounding that makes it whole. */
function activation(site: Site, shape: Shape): Expression {
  const name = site.dice.pick(Object.keys(activations) as (keyof typeof activations)[]);
  const shift = name === "log1p" ? 3 : 0;
  return mapped(
    [within(3, site.grow(shape, f32))],
    { dtype: f32, bound: 320 },
    (x) => x.add(shift)[name]().mul(100).round().add(0),
    (x) => Math.round(100 * activations[name](x + shift)) + 0,
  );
}

function coordinates(site: Site, shape: Shape): Expression {
  const axis = site.dice.below(2);
  return {
    shape,
    dtype: i32,
    bound: shape[axis],
    trace: () => T.iota(shape, axis).to(i32),
    evaluate: () => (i, j) => (shape[axis] > 1 ? [i, j][axis] : 0),
  };
}

function combined(site: Site, shape: Shape): Expression {
  const { dice } = site;
  const [axis, kind] = [dice.below(2), dice.pick(["sum", "max", "cumsum"] as const)];
  const length = kind === "cumsum" ? shape[axis] : dice.pick([shape[axis], beside(dice, shape[1 - axis])]);
  const x = within(1000, site.grow(axis === 0 ? [length, shape[1]] : [shape[0], length], wide(dice)));
  return {
    ...{ shape, dtype: x.dtype, bound: x.bound * (kind === "max" ? 1 : length) },
    trace: (scope) =>
      kind === "cumsum" ? T.cumsum(x.trace(scope), axis) : x.trace(scope)[kind](axis).broadcast(shape),
    evaluate(scope) {
      const matrix = x.evaluate(scope);
      const along = (i: number, j: number) => (at: number) => (axis === 0 ? matrix(at, j) : matrix(i, at));
      if (kind === "cumsum") return tabulated(shape, (i, j) => sumOver([i, j][axis] + 1, along(i, j)));
      const total = (term: (at: number) => number) =>
        kind === "sum" ? sumOver(length, term) : Math.max(...Array.from({ length }, (_, at) => term(at)));
      return tabulated(axis === 0 ? [1, shape[1]] : [shape[0], 1], (i, j) => total(along(i, j)));
    },
  };
}

function rearranged(site: Site, shape: Shape): Expression {
  const { dice } = site;
  const [rows, columns] = shape;
  const from = (source: Shape, trace: (tile: Traced) => Traced, place: (i: number, j: number) => Shape): Expression => {
    const x = site.grow(source);
    return {
      ...{ shape, dtype: x.dtype, bound: x.bound },
      trace: (scope) => trace(x.trace(scope)),
      evaluate(scope) {
        const matrix = x.evaluate(scope);
        return tabulated(shape, (i, j) => matrix(...place(i, j)));
      },
    };
  };
  const way = dice.below(rows * columns <= 2048 ? 4 : 2);
  if (way === 0)
    return from(
      [columns, rows],
      (x) => x.transposed,
      (i, j) => [j, i],
    );
  if (way === 1)
    return from(
      [columns, rows],
      (x) => T.reshape(x, shape),
      (i, j) => [Math.floor((i * columns + j) / rows), (i * columns + j) % rows],
    );
  const start = dice.pick([0, 1, dice.below(3) / 2]);
  const [top, left] = way === 2 ? [Math.floor(start * rows), 0] : [0, Math.floor(start * columns)];
  return from(
    way === 2 ? [2 * rows, columns] : [rows, 2 * columns],
    (x) => x.tileAt([top, left], shape),
    (i, j) => [top + i, left + j],
  );
}

/** a · b + `sum`, whose type decides between floats and integers. `given` is a. */
function product(site: Site, shape: Shape, sum?: Expression, given?: Expression): Expression {
  const { dice } = site;
  const dtype = given
    ? given.dtype
    : sum?.dtype === i32
      ? i8
      : dice.pick([f16, f16, f16, bf16, f8e4m3, f32, ...(sum ? [] : [i8])]);
  const depth = given?.shape[1] ?? dice.pick([16, 32, 32, 64, 64, 8, 48]);
  const factor = (own: Shape): Expression =>
    dice.chance(60) ? site.read(own, dtype) : within(3, site.grow(own, dtype));
  const isFlipped = dice.chance(40);
  // As in attention, a left factor may be an earlier product.
  const chained = (own: Shape): Expression => converted(dtype, within(3, product(site, own)));
  const [a, b] = [
    given ?? (sum && dice.chance(35) ? chained : factor)([shape[0], depth]),
    factor(isFlipped ? [shape[1], depth] : [depth, shape[1]]),
  ];
  return {
    ...{ shape, dtype: dtype === i8 ? i32 : f32, bound: depth * a.bound * b.bound + (sum?.bound ?? 0) },
    trace(scope) {
      const [left, right] = [a.trace(scope), b.trace(scope)];
      return languageOf(site).gemm(left, isFlipped ? right.transposed : right, { add: sum?.trace(scope) });
    },
    evaluate(scope) {
      const [left, right, start] = [a, b, sum].map((x) => x?.evaluate(scope) ?? (() => 0));
      return tabulated(
        shape,
        (i, j) => start(i, j) + sumOver(depth, (k) => left(i, k) * (isFlipped ? right(j, k) : right(k, j))),
      );
    },
  };
}

/** `term` makes what each step adds, in f32. */
function loop(site: Site, shape: Shape, term?: (inner: Site) => Expression): Expression {
  const { dice } = site;
  const [name, dtype, count] = [site.fresh(), term ? f32 : wide(dice), 1 + dice.below(5)];
  const first = within(100, site.grow(shape, dtype));
  // Some loops are shorter in some blocks, and may not run at all.
  const end = new Affine(
    count,
    site.counts.map((_, at) => (at === 0 && dice.chance(40) ? -1 - dice.below(2) : 0)),
  );
  const isSum = term !== undefined || dice.chance(60);
  const carried = reference(name, { shape, dtype, bound: isSum ? 0 : 100 });
  const inner = site.inside({ count, known: isSum ? undefined : carried });
  const added = (step: Expression) =>
    mapped(
      [carried, step],
      step,
      (x, y) => x.add(y),
      (x, y) => x + y,
    );
  const next = !isSum
    ? within(100, inner.grow(shape, dtype))
    : !term && dice.chance(70)
      ? product(inner, shape, carried)
      : added(within(1000, term?.(inner) ?? inner.grow(shape, dtype)));
  const options = dice.pick([undefined, {}, {}, { stages: 1 }, { stages: 2 }, { stages: 3 }]);
  const order = dice.pick(["rising", "rising", "rising", "falling", "strided"] as const);
  return {
    ...{ shape, dtype, bound: isSum ? first.bound + count * next.bound : 100 },
    trace(scope) {
      const { fragment, pipelined, serial } = languageOf(site);
      const state = fragment(first.trace(scope).to(dtype));
      const limit = T.constant(index, end.trace(scope));
      const step = { rising: 1, falling: -1, strided: scope.counters[0].add(1) }[order];
      const range = order === "falling" ? ([limit.sub(1), -1] as const) : limit;
      for (const k of options ? pipelined(range, { ...options, step }) : serial(range, { step }))
        state.set(next.trace(naming(counting(scope, k), name, state)));
      return state.load();
    },
    evaluate(scope) {
      let state = first.evaluate(scope);
      const all = Array.from({ length: Math.max(0, end.evaluate(scope)) }, (_, k) => k);
      const strided = all.filter((k) => k % (scope.counters[0] + 1) === 0);
      for (const k of { rising: all, falling: all.toReversed(), strided }[order])
        state = next.evaluate(naming(counting(scope, k), name, state));
      return state;
    },
  };
}

function branch(site: Site, shape: Shape): Expression {
  const at = site.dice.below(site.counts.length);
  const usual = site.grow(shape);
  const odd = site.grow(shape, usual.dtype);
  return {
    ...{ shape, dtype: usual.dtype, bound: Math.max(usual.bound, odd.bound) },
    trace(scope) {
      const state = languageOf(site).fragment(usual.trace(scope).to(usual.dtype));
      T.if(scope.counters[at].rem(2).eq(1), () => state.set(odd.trace(scope)));
      return state.load();
    },
    evaluate: (scope) => (scope.counters[at] % 2 === 1 ? odd : usual).evaluate(scope),
  };
}

/** One tile is written over a part of another, in shared memory. */
function patched(site: Site, shape: Shape): Expression {
  const { dice } = site;
  const whole = site.grow(shape);
  const part = site.grow([Math.ceil(shape[0] / 2), shape[1]], whole.dtype);
  const top = new Affine(dice.below(shape[0]) - 1, [dice.below(2)]);
  return {
    ...{ shape, dtype: whole.dtype, bound: Math.max(whole.bound, part.bound) },
    trace(scope) {
      const buffer = T.shared(whole.dtype, shape, whole.trace(scope));
      buffer.tileAt([top.trace(scope), 0], part.shape).set(part.trace(scope));
      return buffer;
    },
    evaluate(scope) {
      const [below, above, start] = [whole.evaluate(scope), part.evaluate(scope), top.evaluate(scope)];
      return tabulated(shape, (i, j) => (i >= start && i < start + part.shape[0] ? above(i - start, j) : below(i, j)));
    },
  };
}

/** A tile that is used twice, and by whatever asks for its shape. */
function reused(site: Site, shape: Shape): Expression {
  const [name, first] = [site.fresh(), within(100, site.grow(shape))];
  const known = reference(name, first);
  const rest = within(100, site.inside({ known }).grow(shape, f32));
  const body = mapped(
    [converted(f32, known), rest],
    { dtype: f32, bound: 200 },
    (x, y) => y.sub(x),
    (x, y) => y - x,
  );
  return {
    ...body,
    trace: (scope) => body.trace(naming(scope, name, first.trace(scope) as Tile)),
    evaluate: (scope) => body.evaluate(naming(scope, name, first.evaluate(scope))),
  };
}

/** A left factor that stays in registers all through a loop, whose product is the left factor of another. */
function heldFactor(site: Site, shape: Shape): Expression {
  const side: Shape = [shape[0], site.dice.chance(60) ? Math.min(shape[1], 64) : 32];
  const [name, first] = [site.fresh(), within(3, site.read(side, f16))];
  const body = loop(site, shape, (inner) => {
    const scores = converted(f16, within(3, product(inner, side, undefined, reference(name, first))));
    return product(inner, shape, undefined, scores);
  });
  return {
    ...body,
    trace: (scope) => body.trace(naming(scope, name, first.trace(scope).to(f16))),
    evaluate: (scope) => body.evaluate(naming(scope, name, first.evaluate(scope))),
  };
}

export const waysToGrow = (inBlocks: boolean): ((site: Site, shape: Shape) => Expression)[] => [
  ...[arithmetic, arithmetic, coordinates, combined, rearranged, product, product, loop, loop, loop, branch, reused],
  ...[heldFactor, activation],
  ...(inBlocks ? [] : [patched]),
];
