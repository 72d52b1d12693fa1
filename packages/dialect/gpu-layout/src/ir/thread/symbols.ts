/** What lies where in a launch's shared memory, once only numbers say so. */
import { attribute, defineAnnotation } from "@core/ir";

export type SharedSymbol = { readonly name: string; readonly offset: number; readonly bytes: number };

const { boolean, integer, listOf, record, string } = attribute;

export const sharedSymbols = defineAnnotation<readonly SharedSymbol[]>(
  "symbols",
  listOf(record({ name: string, offset: integer, bytes: integer })),
);

/** On a constant that source calls by its name. */
export const symbolic = defineAnnotation("symbolic", boolean);
