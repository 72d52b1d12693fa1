/** What a schema found wrong, in the words of our refusals. */
import { inspect } from "node:util";
import type * as z from "zod";

const kinds: Readonly<Record<string, string>> = {
  int: "a whole number",
  number: "a number",
  boolean: "true or false",
  string: "a string",
  array: "a list",
  tuple: "a list",
  object: "an object",
  record: "an object",
};

function demandOf(issue: z.core.$ZodRawIssue): string {
  switch (issue.code) {
    case "invalid_type":
      return `must be ${kinds[issue.expected] ?? issue.expected}`;
    case "too_small":
    case "too_big": {
      const [bound, inclusive, exclusive] =
        issue.code === "too_small" ? [issue.minimum, "at least", "over"] : [issue.maximum, "at most", "under"];
      const limit = `${issue.exact ? "exactly" : issue.inclusive ? inclusive : exclusive} ${bound}`;
      return issue.origin === "array" || issue.origin === "string"
        ? `must have a length of ${limit}`
        : `must be ${limit}`;
    }
    case "invalid_value":
      return `must be ${issue.values.map((value) => inspect(value)).join(" or ") || "left out"}`;
    case "not_multiple_of":
      return `must be a multiple of ${issue.divisor}`;
    case "unrecognized_keys":
      return `cannot have the field ${JSON.stringify(issue.keys[0])}`;
    default:
      return "must have another form";
  }
}

/** For a schema's `parse`. A schema's own message comes first. */
export const inPlainWords = {
  error(issue: z.core.$ZodRawIssue): string {
    const { input } = issue;
    const isBrief = input === null || ["number", "bigint", "boolean", "string"].includes(typeof input);
    const found = isBrief ? `, not ${inspect(input, { maxStringLength: 40 })}` : "";
    return `it ${demandOf(issue)}${input === undefined ? ", and is missing" : found}`;
  },
};
