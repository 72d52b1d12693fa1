import { type DType, dtypes } from "../dtype.ts";

/** A type or an attribute that a dialect defines. It is immutable, and two are equal when their text is. */
export abstract class Term {
  #text: string | undefined;

  /** The text form, `keyword<…>`, which the dialect's `TermSyntax` for that keyword reads back. */
  protected abstract print(): string;

  get text(): string {
    this.#text ??= this.print();
    return this.#text;
  }

  equals(other: Term | undefined): boolean {
    return this === other || this.text === other?.text;
  }
}

export abstract class CompoundType extends Term {
  readonly kind = "compound";
}

/** Elements in registers, such as a tile or a vector. Arithmetic applies to each element. */
export abstract class ShapedType extends CompoundType {
  abstract readonly element: DType;
  abstract withElement(element: DType): ShapedType;
}

export type Type = DType | CompoundType;

export const typeText = (type: Type): string => (type.kind === "scalar" ? type.name : type.text);
export const sameType = (a: Type, b: Type): boolean => a === b || typeText(a) === typeText(b);
export const isNumeric = (type: Type): boolean => type.kind === "scalar" || type instanceof ShapedType;

export function isType(value: unknown): value is Type {
  return value instanceof CompoundType || Object.values<unknown>(dtypes).includes(value);
}

/** The type of one element of a scalar or a shaped type. */
export function elementOf(type: Type): DType {
  if (type.kind === "scalar") return type;
  if (type instanceof ShapedType) return type.element;
  throw new TypeError(`${type.text} holds no numbers`);
}

/** The same shape with another element type. */
export const withElement = (type: Type, element: DType): Type =>
  type instanceof ShapedType ? type.withElement(element) : element;
