/** The options of the languages' words and of the library's kernels. One that is misspelt is refused, and never ignored. */

import { refuse } from "@core/ir";
import { inPlainWords } from "@core/runtime";
import * as z from "zod";
import { isLiteral, type Literal } from "./promotion.ts";
import type { Operand } from "./traced.ts";

export type Option = z.ZodType;

/** The usual kinds of option. Each may be left out. */
export const option = {
  flag: z.boolean().optional(),
  count: z.int().positive().optional(),
  positive: z.number().positive().optional(),
  nonnegative: z.number().nonnegative().optional(),
  callback: z.custom((value) => typeof value === "function", "expected a function").optional(),
  literal: z.custom<Literal>(isLiteral, "expected a JavaScript number").optional(),
  /** It is checked where it is used, as any operand is. */
  operand: z.custom<Operand>().optional(),
  oneOf: <const Choice>(choices: readonly Choice[], expected: string = choices.join(" or ")) =>
    z.custom<Choice>((value) => choices.includes(value as Choice), `expected ${expected}`).optional(),
};

export const optionsOf = z.strictObject;

/** The options with their defaults, or a refusal at the caller's line. `owner` is what they were given to. */
export function checkOptions<Schema extends z.ZodObject>(
  schema: Schema,
  given: unknown,
  owner: string,
): z.output<Schema> {
  // A schema is used a few times in a trace, which does not repay compiling it.
  const { data, error } = schema.safeParse(given, { jitless: true, ...inPlainWords });
  if (!error) return data;
  const [issue] = error.issues;
  const known = `its options are ${Object.keys(schema.shape).join(", ")}`;
  // A tile or a pointer is an object too, but its fields are no attempt at options.
  const isPlain = typeof given === "object" && given?.constructor === Object;
  if (issue.code === "unrecognized_keys" && isPlain) refuse(`${owner} has no option ${issue.keys[0]}`, known);
  if (issue.path.length === 0) refuse(`${owner} takes its options as an object`, known);
  return refuse(`${owner} cannot take this value for ${issue.path.join(".")}`, issue.message);
}
