import { Refusal } from "@core/ir";
import * as z from "zod";

/** What can be stored and printed. `undefined` leaves an option at its default. */
export type Setting = number | boolean | string | undefined;

/** The values to try for some of `Options`. Every combination is a candidate. */
export type Space<Options> = { readonly [Name in keyof Options]?: readonly Extract<Options[Name], Setting>[] };

/** One point of a space. Options at their default are left out. */
export type Configuration = Readonly<Record<string, NonNullable<Setting>>>;
export const configurationSchema = z.record(z.string(), z.union([z.number(), z.boolean(), z.string()]));

const spaceSchema = z.record(z.string(), z.array(configurationSchema.valueType.optional()).min(1));

/** Every combination, with the last option changing fastest. */
export function configurationsOf<Options>(space: Space<Options>): Configuration[] {
  const { data, error } = spaceSchema.safeParse(space);
  if (!data) {
    const [name = "each option"] = error.issues[0].path;
    throw new Refusal(`in a space, ${String(name)} takes a list of one or more numbers, booleans or strings`);
  }
  return Object.entries(data).reduce<Configuration[]>(
    (points, [name, values]) =>
      points.flatMap((point) => values.map((value) => (value === undefined ? point : { ...point, [name]: value }))),
    [{}],
  );
}
