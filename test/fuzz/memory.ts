/** The tensors of a random kernel, and its ways of reading them. */
import { B, type Device, type DType, type Pointer, T, Tensor, type Traced, type View } from "tilewright";
import type { Dice } from "./dice.ts";
import { Affine, type Expression, type Matrix, type Shape, tabulated } from "./expression.ts";

export interface Operand {
  readonly name: string;
  readonly dtype: DType;
  readonly shape: Shape;
  readonly isStatic: boolean;
  /** How it lies in a larger buffer: by columns or by rows, after so many elements, and with so many between its lines. */
  readonly isTransposed: boolean;
  readonly skipped: number;
  readonly gap: number;
  readonly element: Matrix;
}

/** What lies around an operand. No result has it, so both a stray read and a stray write show. */
export const surrounding = 13;

/** Most suit the fast copies, and the rest take every other way. */
export function randomOperand(dice: Dice, name: string, dtype: DType, reach: Shape): Operand {
  const isNeat = dice.chance(65);
  const extent = (wanted: number): number => {
    const ragged = Math.max(1, wanted + dice.pick([0, 0, 3, -dice.below(wanted), -dice.below(9)]));
    return isNeat ? Math.ceil(ragged / 16) * 16 : ragged;
  };
  const seed = dice.below(1000);
  return {
    ...{ name, dtype, shape: [extent(reach[0]), extent(reach[1])] },
    ...{ isStatic: dice.chance(30), isTransposed: dice.chance(25) },
    ...{ skipped: dice.pick(isNeat ? [0, 16] : [0, 1, 2, 4]), gap: dice.pick(isNeat ? [0, 0, 16] : [0, 1, 8]) },
    element: (i, j) => ((Math.imul(i * 131 + j * 7 + seed, 0x9e3779b1) >>> 20) % 5) - 2,
  };
}

/** The whole buffer's elements, if the operand holds `element`. */
export function bufferOf({ shape, isTransposed, skipped, gap }: Operand, element: Matrix): number[] {
  const [lines, length] = isTransposed ? [shape[1], shape[0]] : shape;
  return Array.from({ length: skipped + lines * (length + gap) + 16 }, (_, at) => {
    const [line, along] = [Math.floor((at - skipped) / (length + gap)), (at - skipped) % (length + gap)];
    if (at < skipped || line >= lines || along >= length) return surrounding;
    return isTransposed ? element(along, line) : element(line, along);
  });
}

export function placed(operand: Operand, device: Device): { buffer: Tensor; tensor: Tensor } {
  const { dtype, shape, isTransposed, skipped, gap, element } = operand;
  const values = bufferOf(operand, element);
  const buffer = Tensor.from(dtype, [values.length], values, device);
  const strides = isTransposed ? [1, shape[0] + gap] : [shape[1] + gap, 1];
  return { buffer, tensor: new Tensor(buffer.storage, dtype, shape, strides, skipped) };
}

/** The tile of pointers from an origin, and which of them lie within the tensor. */
export function pointersTo(
  base: Pointer,
  origin: readonly (Traced | number)[],
  shape: Shape,
  sizes: readonly (Traced | number)[],
) {
  const [rows, columns] = [0, 1].map((axis) => B.iota([1, 1].with(axis, shape[axis]), axis).add(origin[axis]));
  const mask = rows.ge(0).and(rows.lt(sizes[0])).and(columns.ge(0)).and(columns.lt(sizes[1]));
  return { pointers: base.add(rows.mul(base.stride(0))).add(columns.mul(base.stride(1))), mask };
}

/** `counts` says how many values each counter around it takes. `shift` is added to all the rows, or to each its own. */
export function randomRead(
  dice: Dice,
  name: string,
  dtype: DType,
  shape: Shape,
  counts: readonly number[],
  inBlocks: boolean,
  shift?: Expression,
): { operand: Operand; read: Expression } {
  const follows = counts.map(() => dice.pick([0, 1, 0, 1, -1]));
  const origin = [0, 1].map(
    (axis) =>
      new Affine(
        dice.pick([0, 0, 0, 0, 0, 16, -16, 3, -1]),
        follows.map((own) => (own === axis ? shape[axis] : 0)),
      ),
  );
  const [rows, columns] = origin.map(({ steps }, axis) =>
    steps.reduce((reach, step, at) => reach + step * (counts[at] - 1), shape[axis]),
  );
  const operand = randomOperand(dice, name, dtype, [rows, columns]);
  const ways = inBlocks ? ["descriptor", "pointers"] : ["direct", "shared", "shared", "gather"];
  const isGathered = shift !== undefined && shift.shape[0] > 1;
  const way = dice.pick(isGathered ? ways.slice(-1) : ways);
  const fill = way !== "descriptor" && dice.chance(12) ? 2 : 0;
  const end = !inBlocks && dice.chance(12) ? new Affine(dice.below(shape[0] + 1), origin[0].steps) : undefined;

  const read: Expression = {
    ...{ shape, dtype, bound: 2 },
    trace(scope) {
      const [tensor, at] = [scope.named.get(name), origin.map((each) => each.trace(scope))];
      const moved = shift?.trace(scope);
      if (moved) at[0] = (isGathered ? moved : moved.item()).add(at[0]);
      if (way === "descriptor") return B.descriptor(tensor as Pointer, shape).load(at);
      if (way === "pointers") {
        const sizes = [0, 1].map((axis) =>
          operand.isStatic ? operand.shape[axis] : (scope.named.get(`${name}_${axis}`) as Traced),
        );
        const { pointers, mask } = pointersTo(tensor as Pointer, at, shape, sizes);
        return B.load(pointers, { mask, other: fill });
      }
      const view = end ? (tensor as View).slice(0, 0, end.trace(scope)) : (tensor as View);
      const coordinates = () => at.map((start, axis) => T.iota([1, 1].with(axis, shape[axis]), axis).add(start));
      const part = way === "gather" ? view.at(...coordinates()) : view.tileAt(at, shape);
      return way === "direct" ? part.load({ fill }) : T.shared(part, { fill });
    },
    evaluate(scope) {
      const [top, left] = origin.map((each) => each.evaluate(scope));
      const [height, width] = [Math.min(operand.shape[0], end?.evaluate(scope) ?? Infinity), operand.shape[1]];
      const moved = shift?.evaluate(scope);
      return tabulated(shape, (i, j) => {
        const [row, column] = [top + i + (moved?.(i, 0) ?? 0), left + j];
        return row >= 0 && row < height && column >= 0 && column < width ? operand.element(row, column) : fill;
      });
    },
  };
  return { operand, read };
}
