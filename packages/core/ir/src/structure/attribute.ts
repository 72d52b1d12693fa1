import type { DType } from "../dtype.ts";
import { isType, Term, type Type, typeText } from "./type.ts";

/** A constant property of an op. Whatever is listed here prints and parses. */
export type Attribute =
  | number
  | bigint
  | string
  | boolean
  | Type
  | Term
  | readonly Attribute[]
  | { readonly [name: string]: Attribute | undefined };

export type Attributes = Readonly<Record<string, Attribute | undefined>>;

/** Says which values an attribute may take, to the verifier and to the type checker alike. */
export interface Guard<T> {
  readonly accepts: (value: unknown) => value is T;
}
export type Guarded<G> = G extends Guard<infer T> ? T : never;

/** Fields that may be undefined may be left out. */
export type WithOptionals<T> = { readonly [K in keyof T as undefined extends T[K] ? never : K]: T[K] } & {
  readonly [K in keyof T as undefined extends T[K] ? K : never]?: T[K];
};

type GuardedRecord<G> = WithOptionals<{ [K in keyof G]: Guarded<G[K]> }>;

const guard = <T>(accepts: (value: unknown) => boolean): Guard<T> => ({ accepts }) as Guard<T>;

const integer = guard<number>(Number.isSafeInteger);

const listOf = <T>(item: Guard<T>): Guard<readonly T[]> =>
  guard((value) => Array.isArray(value) && value.every(item.accepts));

export const attribute = {
  integer,
  integers: listOf(integer),
  listOf,
  count: guard<number>((value) => integer.accepts(value) && value > 0),
  scalar: guard<number | bigint>((value) => typeof value === "number" || typeof value === "bigint"),
  string: guard<string>((value) => typeof value === "string"),
  boolean: guard<boolean>((value) => typeof value === "boolean"),
  dtype: guard<DType>((value) => isType(value) && value.kind === "scalar"),
  oneOf: <const T extends string | number>(...choices: readonly T[]): Guard<T> =>
    guard((value) => choices.includes(value as T)),
  either: <A, B>(first: Guard<A>, second: Guard<B>): Guard<A | B> =>
    guard((value) => first.accepts(value) || second.accepts(value)),
  optional: <T>(given: Guard<T>): Guard<T | undefined> => guard((value) => value === undefined || given.accepts(value)),
  record: <G extends Record<string, Guard<unknown>>>(fields: G): Guard<GuardedRecord<G>> =>
    guard(
      (value) =>
        typeof value === "object" &&
        value !== null &&
        Object.keys(value).every((name) => Object.hasOwn(fields, name)) &&
        Object.entries(fields).every(([name, field]) => field.accepts((value as Attributes)[name])),
    ),
};

function attributeText(value: Attribute): string {
  switch (typeof value) {
    case "number":
      return Object.is(value, -0) ? "-0" : String(value);
    case "bigint":
      return `${value}n`;
    case "boolean":
      return String(value);
    case "string":
      return JSON.stringify(value);
    case "object":
      if (value instanceof Term) return value.text;
      if (Array.isArray(value)) return `[${value.map(attributeText).join(", ")}]`;
      return isType(value) ? typeText(value) : `{${fieldsText(value as Attributes)}}`;
  }
}

/** `a = 1, b = [2, 3]`, with undefined fields left out. */
export function fieldsText(fields: Attributes): string {
  let text = "";
  for (const name in fields) {
    const value = fields[name];
    if (value !== undefined) text += `${text && ", "}${name} = ${attributeText(value)}`;
  }
  return text;
}
