/**
 * Products whose factors have a scale for each few terms, as MXFP4, MXFP8 and NVFP4 do. bf16 holds each of their products of a
 * code and a scale exactly, so a factor is scaled in the registers from which a tensor core reads it. One with instructions for scales skips that.
 */
import { bf16, type DType, f4e2m1, f8e4m3, f8e5m2, f8e8m0, f16, isFloat, refuse, u8, u16, u32 } from "@core/ir";
import { Scaled } from "@dialect/gpu-layout/block";
import { checkOptions, option, optionsOf } from "../values/options.ts";
import { currentTrace, here } from "../values/trace.ts";
import { checkTraced, type Operand, Tile, Traced } from "../values/traced.ts";
import { reshape } from "./reordering.ts";

export interface ScaledProductOptions {
  /** [M, G] for an `a` of [M, K], and [G, N] for a `b` of [K, N]. Each serves K / G neighbouring terms. One may be left out. */
  readonly aScales?: Traced;
  readonly bScales?: Traced;
  /** Ignores the sign of a scale of f8e4m3, which NVFP4 and its instructions do not have. */
  readonly unsignedScales?: boolean;
  readonly add?: Operand;
}

const scaledOptions = optionsOf({
  aScales: option.operand,
  bScales: option.operand,
  unsignedScales: option.flag,
  add: option.operand,
});

/** Two codes at a time. Their bits go where bf16 keeps its sign, and its lowest exponents and first digit, and 2¹²⁶ mends the bias. */
function nibblesAsBf16(codes: Traced): Tile {
  const bytes = codes.bitcast(u8).to(u32);
  const [sizes, signs] = [bytes.mul(2 ** 6 + 2 ** 18), bytes.mul(2 ** 12 + 2 ** 24)];
  return sizes
    .and(0x01c001c0)
    .or(signs.and(0x80008000))
    .bitcast(bf16)
    .mul(2 ** 126);
}

/** A code is bf16's exponent. The least and the greatest, 2⁻¹²⁷ and NaN, also have its first digit. */
function powersAsBf16(codes: Traced): Tile {
  const bits = codes.bitcast(u8).to(u32);
  return bits.shiftLeft(7).or(bits.sub(1).ge(254).select(0x40, 0).to(u32)).to(u16).bitcast(bf16);
}

/** `factor` has its terms along its last axis. */
function scaled(factor: Traced, scales: Traced | undefined, dtype: DType): Traced {
  if (!scales) return factor.dtype === dtype ? factor : factor.to(dtype);
  const [[rows, depth], [own, groups]] = [factor.shape, scales.shape];
  if (scales.shape.length !== 2 || own !== rows || depth % groups !== 0)
    refuse(
      `the scales of ${rows} rows or columns of ${depth} terms must have as many, with a number of groups that divides the terms`,
      "the shapes are [m, k] with [m, g], and [k, n] with [g, n]",
    );
  const values =
    factor.dtype === f4e2m1 && dtype === bf16 && depth % 2 === 0 ? nibblesAsBf16(factor) : factor.to(dtype);
  const factors = scales.dtype === f8e8m0 && dtype === bf16 ? powersAsBf16(scales) : scales.to(dtype);
  return reshape(reshape(values, [rows, groups, depth / groups]).mul(factors.expand(2)), [rows, depth]);
}

const withoutSign = (scales: Traced | undefined): Traced | undefined =>
  scales?.dtype === f8e4m3 ? scales.bitcast(u8).and(0x7f).bitcast(f8e4m3) : scales;

/** Whether a `block.scaled` can hold a factor, whose terms lie along its last axis. */
const isMicroscaled = ({ dtype, shape }: Traced, scales: Traced | undefined): scales is Traced =>
  [f4e2m1, f8e4m3, f8e5m2].some((code) => code === dtype) &&
  (scales?.dtype === f8e8m0 || scales?.dtype === f8e4m3) &&
  shape[1] % 2 === 0;

/** `meaning`, with what it is made of. Tensor cores are given factors of one type, and either 8-bit float holds every e2m1. */
function withParts(meaning: Traced, factor: Traced, scales: Traced, other: DType, isUnsigned: boolean): Tile {
  const codes = factor.dtype !== f4e2m1 ? factor : other === f4e2m1 ? factor.bitcast(u8) : factor.to(other);
  const [bytes, signed] = scales.dtype === f8e8m0 ? [scales.bitcast(u8), false] : [scales, !isUnsigned];
  const parts = { meaning: meaning.toValue(), codes: codes.toValue(), scales: bytes.toValue() };
  return new Tile(here().value(Scaled, { ...parts, signed: signed || undefined }));
}

type Product = (a: Traced, b: Traced, options: { readonly add?: Operand }) => Tile;

/** (a · aScales) · (b · bScales) + add, by a language's own product. */
export function scaledProduct(
  a: Traced,
  b: Traced,
  options: ScaledProductOptions,
  multiply: Product,
  word: string,
): Tile {
  const { add, unsignedScales = false } = checkOptions(scaledOptions, options, word);
  const { aScales, bScales } = options;
  checkTraced(a, b, ...[aScales, bScales].filter((scales) => scales !== undefined));
  if (a.shape.length !== 2 || b.shape.length !== 2 || a.shape[1] !== b.shape[0])
    refuse(`${a} cannot be multiplied by ${b}`, "the shapes are [m, k] and [k, n]; x.transposed swaps two axes");
  const wide = [a, b].find(({ dtype }) => dtype.bits > (isFloat(dtype) ? 16 : 8));
  if (wide || !(aScales ?? bScales))
    refuse(
      `${word} takes factors of up to 8 bits, or of f16 or bf16, and the scales of one at least`,
      "convert a wider factor, as in x.to(bf16)",
    );
  const dtype = a.dtype === f16 || b.dtype === f16 ? f16 : bf16;
  const [ofRows, ofColumns] = [aScales, bScales?.transposed].map((own) => (unsignedScales ? withoutSign(own) : own));
  const [left, right] = [scaled(a, ofRows, dtype), scaled(b.transposed, ofColumns, dtype)];
  if (isMicroscaled(a, ofRows) && isMicroscaled(b.transposed, ofColumns))
    return multiply(
      withParts(left, a, ofRows, b.dtype, unsignedScales),
      withParts(right, b.transposed, ofColumns, a.dtype, unsignedScales).transposed,
      { add },
    );
  // Such tensor cores take only their left factor from registers, 64 rows at a time.
  const swaps = currentTrace().target.hasAsyncTensorCores && !aScales && b.shape[1] % 64 === 0 && a.shape[0] % 8 === 0;
  if (!swaps) return multiply(left, right.transposed, { add });
  const addend = add instanceof Traced ? add.broadcast([a.shape[0], b.shape[1]]).transposed : add;
  return multiply(right, left.transposed, { add: addend }).transposed.load();
}
