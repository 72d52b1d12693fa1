/** Matrices with 2:4 sparsity. */
import { isCoded, refuse, u16 } from "@core/ir";
import { columnsPerWord, Sparse } from "@dialect/gpu-layout/block";
import { iota } from "../values/iota.ts";
import { here } from "../values/trace.ts";
import { checkTraced, Tile, type Traced } from "../values/traced.ts";
import { reshape, split } from "./reordering.ts";

/** The first two of each four. Tensor cores have no meaning for a word of zeros, which is what lies past a tensor's edge. */
const leadingPairs = 0x4444;

/**
 * The matrix [M, K] in which each four neighbours along a row are two of `values` [M, K / 2] and two zeros. `positions` [M, K / 16] has
 * a nibble for each four, from the low end: the first value's place, plus four times the second's, which must be greater.
 */
export function sparse(values: Traced, positions: Traced): Tile {
  checkTraced(values, positions);
  const [rows, words] = positions.shape;
  const fours = (words * columnsPerWord) / 4;
  if (positions.dtype !== u16 || `${values.shape};${positions.shape}` !== `${rows},${2 * fours};${rows},${words}`)
    refuse(
      `T.sparse cannot place ${values} by ${positions}`,
      "it takes values of [m, k / 2], and positions of [m, k / 16] in u16",
    );
  if (isCoded(values.dtype)) refuse(`T.sparse cannot place ${values.dtype.name}`, "convert it first, as in w.to(f16)");
  const [kept, given] = [values, positions].map((each) => new Tile(each.toValue()));
  const valid = given.eq(0).select(leadingPairs, given);
  const nibbles = reshape(valid.expand(2).shiftRight(iota([4]).mul(4).to(u16)), [rows, fours, 1]);
  const [first, second] = split(reshape(kept, [rows, fours, 2])).map((each) => each.expand(2));
  const place = iota([4]).to(u16);
  const spread = nibbles.and(3).eq(place).select(first, nibbles.shiftRight(2).and(3).eq(place).select(second, 0));
  const meaning = reshape(spread, [rows, 4 * fours]).toValue();
  return new Tile(here().value(Sparse, { meaning, values: kept.toValue(), positions: valid.toValue() }));
}
