/** More ways for an expression to grow: by selection, by updates of shared memory, by assembly, and by the rarer products. */
import { B, bf16, f4e2m1, f8e4m3, f8e8m0, f16, f32, i8, i32, T, type Traced, u16 } from "tilewright";
import { sumOver } from "../cases/case.ts";
import { type Expression, mapped, type Shape, tabulated, within } from "./expression.ts";
import { languageOf, type Site, wide } from "./growth.ts";

/** The first few of each row in some order, or their positions. */
function selected(site: Site, shape: Shape): Expression {
  const { dice } = site;
  const [rows, k] = shape;
  const [falls, givesPlaces, sorts] = [dice.chance(50), dice.chance(50), dice.chance(40)];
  const length = sorts ? 2 ** Math.ceil(Math.log2(k)) : Math.max(k, dice.pick([1, 24, 64]));
  const x = within(20, site.grow([rows, length], wide(dice)));
  return {
    ...{ shape, dtype: givesPlaces ? i32 : x.dtype, bound: Math.max(length, x.bound) },
    trace(scope) {
      // A sum with zero leaves no -0, which would come before 0.
      const keys = x.trace(scope).add(0);
      const both = sorts
        ? T.sort([keys, T.iota([length]).to(i32)], { descending: falls })
        : T.topK(keys, k, { smallest: !falls });
      return both[Number(givesPlaces)].slice(1, 0, k);
    },
    evaluate(scope) {
      const matrix = x.evaluate(scope);
      const orders = Array.from({ length: rows }, (_, i) =>
        [...Array(length).keys()].sort((a, b) => (falls ? -1 : 1) * (matrix(i, a) - matrix(i, b))),
      );
      return tabulated(shape, (i, j) => (givesPlaces ? orders[i][j] : matrix(i, orders[i][j])));
    },
  };
}

/** How often each column's number occurs, or whether it does. */
function counted(site: Site, shape: Shape): Expression {
  const [rows, bins] = shape;
  const way = site.inBlocks ? "histogram" : site.dice.pick(["histogram", "atomicAdd", "scatter"] as const);
  const x = within(20, site.grow([rows, 16], i32));
  return {
    ...{ shape, dtype: i32, bound: 16 * rows },
    trace(scope) {
      if (way === "histogram") return T.histogram(x.trace(scope), bins).broadcast(shape);
      const counts = T.shared(i32, [bins], 0);
      T[way](counts.at(x.trace(scope).to(i32)), 1);
      return counts.broadcast(shape);
    },
    evaluate(scope) {
      const matrix = x.evaluate(scope);
      const counts = tabulated([1, bins], (_, bin) =>
        sumOver(16 * rows, (at) => Number(matrix(at >> 4, at & 15) === bin)),
      );
      return (_, bin) => (way === "scatter" ? Math.min(1, counts(0, bin)) : counts(0, bin));
    },
  };
}

function assembled(site: Site, shape: Shape): Expression {
  const operands = [shape, [1, shape[1]] as const].map((each) => within(100, site.grow(each, i32)));
  const texts = { ptx: "sub.s32 $0, $1, $2;", amdgcn: "v_sub_u32 $0, $1, $2" };
  return mapped(
    operands,
    { dtype: i32, bound: 200 },
    (x, y) => T.asm([x, y], { ...texts, meaning: (a, b) => a.sub(b) }),
    (x, y) => x - y,
  );
}

function scaledProduct(site: Site, shape: Shape): Expression {
  const { dice } = site;
  const [depth, group] = [dice.pick([32, 64]), dice.pick([16, 32])];
  const [codes, powers] = [dice.pick([f4e2m1, f8e4m3]), dice.pick([f8e8m0, f8e4m3])];
  const a = within(3, site.grow([shape[0], depth], dice.pick([bf16, f16])));
  const b = within(3, site.grow([shape[1], depth], f32));
  const exponents = within(3, site.grow([shape[1], depth / group], i32));
  return {
    ...{ shape, dtype: f32, bound: depth * 72 },
    trace(scope) {
      const scales = T.constant(i32, 1).shiftLeft(exponents.trace(scope).abs()).to(f32).to(powers);
      const multiply = site.inBlocks ? B.scaledDot : T.scaledGemm;
      return multiply(a.trace(scope), b.trace(scope).to(codes).transposed, { bScales: scales.transposed });
    },
    evaluate(scope) {
      const [left, right, exponent] = [a, b, exponents].map((x) => x.evaluate(scope));
      const scale = (j: number, k: number): number => 2 ** Math.abs(exponent(j, Math.floor(k / group)));
      return tabulated(shape, (i, j) => sumOver(depth, (k) => left(i, k) * right(j, k) * scale(j, k)));
    },
  };
}

/** Both factors have scales, in formats that some tensor cores take as they are. */
function microscaledProduct(site: Site, shape: Shape): Expression {
  const { dice } = site;
  const [depth, powers] = [dice.pick([32, 64, 64, 128, 192]), dice.pick([f8e8m0, f8e8m0, f8e4m3])];
  const group = powers === f8e8m0 ? 32 : 16;
  const sides = shape.map((lines) => ({
    dtype: powers === f8e8m0 ? dice.pick([f4e2m1, f8e4m3]) : f4e2m1,
    codes: within(3, site.grow([lines, depth], f32)),
    exponents: within(3, site.grow([lines, depth / group], i32)),
  }));
  return {
    ...{ shape, dtype: f32, bound: depth * 576 },
    trace(scope) {
      const [[a, aScales], [b, bScales]] = sides.map(({ dtype, codes, exponents }) => [
        codes.trace(scope).to(dtype),
        T.constant(i32, 1).shiftLeft(exponents.trace(scope).abs()).to(f32).to(powers),
      ]);
      const multiply = site.inBlocks ? B.scaledDot : T.scaledGemm;
      return multiply(a, b.transposed, { aScales, bScales: bScales.transposed, unsignedScales: true });
    },
    evaluate(scope) {
      const [left, right] = sides.map(({ codes, exponents }) => {
        const [code, exponent] = [codes.evaluate(scope), exponents.evaluate(scope)];
        return tabulated(codes.shape, (i, k) => code(i, k) * 2 ** Math.abs(exponent(i, Math.floor(k / group))));
      });
      return tabulated(shape, (i, j) => sumOver(depth, (k) => left(i, k) * right(j, k)));
    },
  };
}

/** The upper and the lower rows, each by a matrix of its own. */
function batchedProduct(site: Site, shape: Shape): Expression {
  const [count, depth] = [shape[0] % 2 === 0 ? 2 : 1, site.dice.pick([16, 32])];
  const [a, b] = [[shape[0], depth] as const, [count * depth, shape[1]] as const].map((own) =>
    within(3, site.grow(own, f16)),
  );
  const batch = (x: Traced): Traced => T.reshape(x, [count, x.shape[0] / count, x.shape[1]]);
  return {
    ...{ shape, dtype: f32, bound: depth * 9 },
    trace: (scope) => T.reshape(languageOf(site).gemm(batch(a.trace(scope)), batch(b.trace(scope))), shape),
    evaluate(scope) {
      const [left, right] = [a.evaluate(scope), b.evaluate(scope)];
      const first = (i: number): number => depth * Math.floor((i * count) / shape[0]);
      return tabulated(shape, (i, j) => sumOver(depth, (k) => left(i, k) * right(first(i) + k, j)));
    },
  };
}

function sparseProduct(site: Site, shape: Shape): Expression {
  const { dice } = site;
  const [dtype, depth] = [dice.pick([f16, f16, bf16, i8, f8e4m3]), dice.pick([16, 32, 64, 64, 128])];
  const factor = (own: Shape): Expression =>
    dice.chance(60) ? site.read(own, dtype) : within(3, site.grow(own, dtype));
  const [values, b] = [factor([shape[0], depth / 2]), factor([depth, shape[1]])];
  // Between them, the two words have every pair of positions.
  const [choices, words] = [within(3, site.grow([shape[0], depth / 16], i32)), [0x9c84, 0xed8e]];
  return {
    ...{ shape, dtype: dtype === i8 ? i32 : f32, bound: depth * values.bound * b.bound },
    trace(scope) {
      const positions = choices.trace(scope).gt(0).select(words[1], words[0]).to(u16);
      return languageOf(site).gemm(T.sparse(values.trace(scope), positions), b.trace(scope));
    },
    evaluate(scope) {
      const [value, right, choice] = [values, b, choices].map((x) => x.evaluate(scope));
      const column = (i: number, at: number): number =>
        4 * (at >> 1) + ((words[Number(choice(i, at >> 3) > 0)] >> (2 * (at & 7))) & 3);
      return tabulated(shape, (i, j) => sumOver(depth / 2, (at) => value(i, at) * right(column(i, at), j)));
    },
  };
}

/** Of factors whose width is not 16 bits, so that the first result does not lie as the second product takes it. */
function twoProducts(site: Site, shape: Shape): Expression {
  const [dtype, depth] = [site.dice.pick([f32, i8, f8e4m3]), site.dice.pick([32, 64])];
  const [a, b] = [[shape[0], 32] as const, [32, depth] as const].map((own) => within(3, site.grow(own, f16)));
  const c = within(3, site.grow([depth, shape[1]], f32));
  return {
    ...{ shape, dtype: dtype === i8 ? i32 : f32, bound: depth * 9 },
    trace(scope) {
      const { gemm } = languageOf(site);
      const first = gemm(a.trace(scope), b.trace(scope)).maximum(-3).minimum(3);
      return gemm(first.to(dtype), c.trace(scope).neg().to(dtype), dtype === f32 ? { precision: "tf32" } : {});
    },
    evaluate(scope) {
      const [left, right, last] = [a, b, c].map((x) => x.evaluate(scope));
      const first = tabulated([shape[0], depth], (i, j) => sumOver(32, (k) => left(i, k) * right(k, j)));
      return tabulated(shape, (i, j) => sumOver(depth, (k) => Math.max(-3, Math.min(3, first(i, k))) * -last(k, j)));
    },
  };
}

const ways = [
  sparseProduct,
  selected,
  selected,
  counted,
  assembled,
  scaledProduct,
  microscaledProduct,
  batchedProduct,
  twoProducts,
];

export const rarely = (site: Site, shape: Shape): Expression => site.dice.pick(ways)(site, shape);
