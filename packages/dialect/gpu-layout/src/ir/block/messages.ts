/** What a block tells its author. */
import {
  attribute,
  bool,
  defineOp,
  elementOf,
  i64,
  isFloat,
  isNumeric,
  type OpOf,
  ordered,
  type Value,
} from "@core/ir";
import type { Message } from "@core/runtime";
import { Grid } from "./program.ts";
import { isTile, memoryType, TensorType, tileType } from "./types.ts";

const shapeOf = (value: Value | undefined): readonly number[] => (value && isTile(value) ? tileType(value).shape : []);

/** Prints the grid point, `text` and the values: a line for scalars, and one for each element of tiles. */
export const Print = defineOp("block.print", {
  operands: { values: "many" },
  attributes: { text: attribute.string },
  verify: ({ values }) =>
    !values.every((value) => isNumeric(value.type) && `${shapeOf(value)}` === `${shapeOf(values[0])}`) &&
    "its values are scalars, or tiles of one shape",
  effects: ordered,
});

/** Makes the launch an error, with `text`, unless every element of `condition` is true. The block then has no more effect. */
export const Assert = defineOp("block.assert", {
  operands: { condition: "one" },
  attributes: { text: attribute.string },
  verify: ({ condition: { type } }) => !(isNumeric(type) && elementOf(type) === bool) && "its condition is of bools",
  effects: ordered,
});

/**
 * Where `mask` is true and an element of `value` lies outside a range around zero, reports it in `words`, as `checkWords` says.
 * NaN lies outside no range. Integers come with their `positions`. Unlike an assertion, it needs no reduction among the threads.
 */
export const Check = defineOp("block.check", {
  operands: { words: "one", mask: "one", value: "one", positions: "optional" },
  attributes: { least: attribute.integer, greatest: attribute.integer },
  verify({ words, mask, value, positions, least, greatest }) {
    const type = tileType(value);
    const areWords = words.type instanceof TensorType && memoryType(words).element === i64;
    const arePlaced = positions ? type.withElement(i64).equals(tileType(positions)) : isFloat(type.element);
    return (
      !(areWords && arePlaced && type.withElement(bool).equals(tileType(mask)) && least <= 0 && greatest >= 0) &&
      "it takes a tensor of i64, tiles of one shape, and a range that holds zero"
    );
  },
  // No block reads the words, and any writer may win, so no barrier is owed.
  effects: ordered,
});
export type CheckOp = OpOf<typeof Check>;

export type MessageOp = OpOf<typeof Print> | OpOf<typeof Assert>;

export const gridPointOf = (op: MessageOp): readonly Value[] => op.enclosing(Grid)?.body.arguments ?? [];

export const messageOf = (op: MessageOp): Message => ({
  kind: op.is(Print) ? "print" : "assert",
  text: op.text,
  location: op.location,
  gridRank: gridPointOf(op).length,
  shape: shapeOf(op.operands[0]),
  dtypes: op.is(Print) ? op.values.map(({ type }) => elementOf(type)) : [],
});
