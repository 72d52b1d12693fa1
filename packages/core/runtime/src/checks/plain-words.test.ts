import { expect, test } from "vitest";
import * as z from "zod";
import { inPlainWords } from "./plain-words.ts";

test.each([
  ["it must be over 0, not 0", z.int().positive(), 0],
  ["it must be at most 32, not 33", z.int().max(32), 33],
  ["it must be a whole number, not 1.5", z.int(), 1.5],
  ["it must be true or false, not 'yes'", z.boolean(), "yes"],
  ["it must be 'rows' or 'columns', not 1", z.enum(["rows", "columns"]), 1],
  ["it must be a list, and is missing", z.array(z.int()), undefined],
  ["it must have a length of at least 1", z.array(z.int()).min(1), []],
  ["it must have another form, not null", z.union([z.int(), z.string()]), null],
])("%s", (message, schema, given) =>
  expect(schema.safeParse(given, inPlainWords).error?.issues[0].message).toBe(message),
);
