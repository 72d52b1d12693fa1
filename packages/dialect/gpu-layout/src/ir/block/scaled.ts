/** Matrices with a scale for each few neighbours along a row, as tensor cores take them. */
import { attribute, type DType, defineOp, f8e4m3, f8e5m2, u8 } from "@core/ir";
import { tileType } from "./types.ts";

/** The IR has no coded type. So a u8 among codes is two of e2m1, and among scales it is one of e8m0. */
const codeTypes: readonly DType[] = [u8, f8e4m3, f8e5m2];
const scaleTypes: readonly DType[] = [u8, f8e4m3];

export const termsOfCode = (element: DType): number => (element === u8 ? 2 : 1);

/** The matrix `meaning`, which other ops compute from `codes` and `scales`. A product of two may take those in their place. */
export const Scaled = defineOp("block.scaled", {
  operands: { meaning: "one", codes: "one", scales: "one" },
  attributes: {
    /** Set if a scale may be negative. */
    signed: attribute.optional(attribute.boolean),
  },
  results: ({ meaning }) => [meaning.type],
  verify({ meaning, codes, scales }) {
    const [whole, stored, factors] = [meaning, codes, scales].map(tileType);
    const [rows, columns] = whole.shape;
    const isSound =
      codeTypes.includes(stored.element) &&
      scaleTypes.includes(factors.element) &&
      `${whole.shape};${stored.shape};${factors.shape}` ===
        `${rows},${columns};${rows},${columns / termsOfCode(stored.element)};${rows},${factors.shape[1]}` &&
      columns % factors.shape[1] === 0;
    return !isSound && "it takes a matrix, its codes as bytes, and a byte of scale for each few of a row";
  },
});
