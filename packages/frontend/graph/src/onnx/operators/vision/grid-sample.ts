import { i64, refuse } from "@core/ir";
import { elementCount, rowMajorStrides } from "@core/runtime";
import type { GraphValue } from "../../../builder/value.ts";
import { along, expectRank, flag, inFloats, type Operator, oneOf, operator, type Read, wide } from "../operator.ts";

const sampling = {
  align_corners: flag(false),
  mode: oneOf("linear", "nearest", "cubic", "bilinear", "bicubic"),
  padding_mode: oneOf("zeros", "border", "reflection"),
};
type Options = Read<typeof sampling>;

/** One of the pixels that a sample blends. With zeros for padding, one outside the image has a position past them all. */
interface Tap {
  readonly position: GraphValue;
  readonly weight?: GraphValue;
}

/** A coordinate brought into the image, unless the padding is zeros. */
function confined(at: GraphValue, extent: number, { align_corners, padding_mode }: Options): GraphValue {
  if (padding_mode === "zeros") return at;
  const [low, span] = align_corners ? [0, extent - 1] : [-0.5, extent];
  const mirrors = padding_mode === "reflection" && span > 0;
  const folded = mirrors
    ? at
        .sub(low)
        .mod(2 * span)
        .sub(span)
        .abs()
        .neg()
        .add(span + low)
    : at;
  return folded.maximum(0).minimum(extent - 1);
}

/** The cubic convolution with a = −0.75, for distances up to 1 and from 1 to 2. */
const near = (distance: GraphValue): GraphValue => distance.mul(1.25).sub(2.25).mul(distance).mul(distance).add(1);
const far = (distance: GraphValue): GraphValue => distance.sub(5).mul(distance).add(8).mul(distance).sub(4).mul(-0.75);

/** Along one axis, with positions that are whole floats. */
function tapsAt(normalised: GraphValue, extent: number, options: Options): Tap[] {
  const fromEdge = normalised.add(1).mul(0.5);
  const given = options.align_corners ? fromEdge.mul(extent - 1) : fromEdge.mul(extent).sub(0.5);
  const isCubic = options.mode.endsWith("cubic");
  const at = isCubic ? given : confined(given, extent, options);
  if (options.mode === "nearest") return [{ position: at.round() }];
  const [left, past] = [at.floor(), at.sub(at.floor())];
  const short = past.neg().add(1);
  const weights = isCubic ? [far(past.add(1)), near(past), near(short), far(short.add(1))] : [short, past];
  return weights.map((weight, tap) => ({
    weight,
    position: confined(left.add(isCubic ? tap - 1 : tap), extent, options),
  }));
}

export const gridSample: Operator = operator(2, sampling, ([x, grid], options, { graph }) => {
  expectRank(x, 3);
  const [batch, channels, ...sides] = x.shape;
  if (grid.rank !== x.rank || grid.shape[0] !== batch || grid.shape.at(-1) !== sides.length) {
    refuse(`the grid ${grid} does not fit ${x}`);
  }
  const [pixels, strides] = [batch * elementCount(sides), rowMajorStrides(sides)];
  const corners = sides.reduce<Tap[]>(
    (outer, extent, axis) => {
      // The grid lists the last axis first.
      const coordinate = wide(grid)
        .flip(-1)
        .slice(-1, axis, axis + 1)
        .squeeze(-1);
      return tapsAt(coordinate, extent, options).flatMap(({ position, weight }) => {
        const offset = position.ge(0).and(position.lt(extent)).select(position.to(i64).mul(strides[axis]), pixels);
        return outer.map((tap) => ({
          position: tap.position.add(offset),
          weight: weight && (tap.weight?.mul(weight) ?? weight),
        }));
      });
    },
    [{ position: along(graph.arange(batch).mul(elementCount(sides)), 0, sides.length + 1) }],
  );
  const table = x.moveAxis(1, -1).reshape([pixels, channels]);
  const blended = (rows: GraphValue): GraphValue =>
    corners
      .map(({ position, weight }) => {
        const samples = rows.gatherOrZero(0, position);
        return weight ? samples.mul(weight.to(samples.dtype).expand(-1)) : samples;
      })
      .reduce((sum, term) => sum.add(term));
  return (options.mode === "nearest" ? blended(table) : inFloats(table, blended)).moveAxis(-1, 1);
});
