/** All that the analysis knows of a language, and is told by its tracer. */
import type { DType, Location } from "@core/ir";

/** What a language has in place of JavaScript's statements. Its operators are the same methods in every language. */
export interface Advice {
  readonly branch: string;
  readonly loop: string;
}

/** The key under which a traced loop says what it last gave its body. */
export const latest = Symbol("latest");

/** The key of a method that marks an object as a traced value, and says what kind it is. */
export const traits = Symbol("traits");

export interface Traits {
  readonly dtype: DType;
  readonly isScalar: boolean;
}

export const traitsOf = (value: unknown): Traits | undefined =>
  (value as { [traits]?(): Traits } | null | undefined)?.[traits]?.();

/** A call of one of a language's words, by the user's code. */
export interface WordCall {
  readonly site: Location;
  readonly word: string;
  readonly receiver: unknown;
  readonly args: readonly unknown[];
  result: unknown;
}

/** A call of a function of the user's, by a language. */
export interface Callback {
  /** The call that was given the function as an argument. With none, the function is known by its name. */
  readonly site: Location | undefined;
  readonly name: string;
  readonly args: readonly unknown[];
}
