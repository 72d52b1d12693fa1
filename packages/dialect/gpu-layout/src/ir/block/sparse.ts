/** Matrices of which two in each four neighbours along a row are zero, as tensor cores take them. */
import { defineOp, u16 } from "@core/ir";
import { tileType } from "./types.ts";

/** So many columns share a word of positions. Each four have a nibble, whose low two bits place the first value and whose high two the second. */
export const columnsPerWord = 16;

/** The matrix `meaning`, which other ops compute from `values` and `positions`. A product may take those two in its place. */
export const Sparse = defineOp("block.sparse", {
  operands: { meaning: "one", values: "one", positions: "one" },
  results: ({ meaning }) => [meaning.type],
  verify({ meaning, values, positions }) {
    const [whole, kept, words] = [meaning, values, positions].map(tileType);
    const [rows, columns] = whole.shape;
    const shapes = `${rows},${columns};${rows},${columns / 2};${rows},${columns / columnsPerWord}`;
    return (
      (`${whole.shape};${kept.shape};${words.shape}` !== shapes ||
        kept.element !== whole.element ||
        words.element !== u16) &&
      `it takes a matrix, half of its elements, and a u16 for each ${columnsPerWord} of them`
    );
  },
});
