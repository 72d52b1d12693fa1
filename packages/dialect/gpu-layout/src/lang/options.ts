import type { z } from "zod";
import { refuse } from "./caller.ts";

/** The options with their defaults, or a refusal at the caller's line. `owner` is what they were given to. */
export function checkOptions<Schema extends z.ZodObject>(
  schema: Schema,
  given: unknown,
  owner: string,
): z.output<Schema> {
  const { data, error } = schema.safeParse(given);
  if (!error) return data;
  const [issue] = error.issues;
  const known = `its options are ${Object.keys(schema.shape).join(", ")}`;
  if (issue.code === "unrecognized_keys") refuse(`${owner} has no option ${issue.keys[0]}`, known);
  if (issue.path.length === 0) refuse(`${owner} takes its options as an object`, known);
  return refuse(`${owner} cannot take this value for ${issue.path.join(".")}`, issue.message);
}
