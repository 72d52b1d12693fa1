import { basename } from "node:path";
import { type Location, sourceLines } from "@core/ir";
import type { Place, SourceFile } from "./explanation.ts";

/** The files that a page quotes. */
export class Sources {
  readonly files: SourceFile[] = [];
  readonly #numbers = new Map<string, number | undefined>();

  placeOf(location: Pick<Location, "file" | "line"> | undefined): Place | undefined {
    if (!location) return undefined;
    const { file, line } = location;
    if (!this.#numbers.has(file)) this.#numbers.set(file, this.#read(file));
    const number = this.#numbers.get(file);
    return number === undefined ? undefined : `${number}:${line}`;
  }

  #read(file: string): number | undefined {
    const lines = sourceLines(file);
    return lines && this.files.push({ name: basename(file), lines }) - 1;
  }
}
