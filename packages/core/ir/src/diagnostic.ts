import { readFileSync, statSync } from "node:fs";
import { relative } from "node:path";

/** A place in the user's source. Lines and columns count from 1. */
export interface Location {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

export interface DiagnosticDetails {
  readonly location?: Location;
  /** What else the user should know, above all what to try. */
  readonly notes?: readonly string[];
}

/** Input that Tilewright will not take: a kernel, an argument or a file. Any other error is a fault of ours. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  /** The cause alone. `message` adds the source line and the notes. */
  readonly reason: string;
  readonly location?: Location;
  readonly notes: readonly string[];

  constructor(reason: string, details: DiagnosticDetails = {}) {
    super(formatDiagnostic(reason, details));
    this.reason = reason;
    this.location = details.location;
    this.notes = details.notes ?? [];
  }
}

export function formatLocation({ file, line, column }: Location): string {
  const nearby = relative(process.cwd(), file);
  return `${nearby.startsWith("..") ? file : nearby}:${line}:${column}`;
}

export function formatDiagnostic(reason: string, { location, notes = [] }: DiagnosticDetails): string {
  return [reason, ...(location ? quoteSource(location) : []), ...notes.map((note) => `  note: ${note}`)].join("\n");
}

/** Undefined unless it is a file that can be read again: a pipe has been emptied, and opening it would wait for ever. */
export function sourceLines(file: string): string[] | undefined {
  try {
    return statSync(file).isFile() ? readFileSync(file, "utf8").trimEnd().split(/\r?\n/) : undefined;
  } catch {
    return undefined;
  }
}

function quoteSource(location: Location): string[] {
  const pointer = `  --> ${formatLocation(location)}`;
  const text = sourceLines(location.file)?.[location.line - 1];
  return text === undefined ? [pointer] : [pointer, `${location.line} | ${text}`];
}
