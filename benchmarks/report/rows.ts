/** What a run finds, a row at a time. */
import type { Report } from "tilewright";

/** Options for a kernel's factory, laid over those of the case. */
export type OptionSet = Readonly<Record<string, unknown>>;

interface Subject {
  readonly name: string;
  /** Rows of one group are summarised together. */
  readonly group?: string;
  readonly target?: string;
  readonly options?: OptionSet;
}

/** What a call asks of the card. */
export interface Resources {
  readonly launches: number;
  /** Of the launch that needs the most. */
  readonly registers: number;
  /** That launch's share of the warps that a multiprocessor can hold. */
  readonly occupancy: number;
  readonly spillBytes: number;
  /** In the binary. Only a run that compiles alone counts them. */
  readonly instructions?: number;
}

/** Times are medians, in milliseconds. */
export interface Measurement extends Subject {
  readonly peer: string;
  readonly ours: number;
  readonly theirs: number;
  /** Half the range of the rounds' speeds, as a share of the speed. */
  readonly noise?: number;
  readonly flops?: number;
  /** The least time that the card's bandwidth and peak allow. */
  readonly floor?: number;
  readonly resources?: Resources;
  readonly report?: Report;
  readonly note?: string;
}

export interface Compilation extends Subject {
  readonly resources: Resources;
}

export interface Failure extends Subject {
  readonly failure: string;
}

export type Row = Measurement | Compilation | Failure;

export const isMeasured = (row: Row): row is Measurement => "ours" in row;

/** The peer's time over ours, so more than 1 is faster. */
export const speedOf = ({ ours, theirs }: Measurement): number => theirs / ours;

export const optionsOf = ({ options = {} }: Row): string[] =>
  Object.keys(options).length > 0 ? [JSON.stringify(options)] : [];

/** Tells a row from every other of its run. */
export const labelOf = (row: Row): string => [row.name, ...optionsOf(row), row.target].filter(Boolean).join(" ");

export const failureOf = (subject: Subject, error: unknown): Failure => ({
  ...subject,
  failure: String(error instanceof Error ? error.message : error).split("\n")[0],
});
