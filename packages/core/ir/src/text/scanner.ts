import { type Location, Refusal } from "../diagnostic.ts";

const blank = /(?:\s|\/\/.*)*/y;

/** A cursor over IR text. Blanks and `//` comments are skipped before each token. */
export class Scanner {
  readonly #text: string;
  readonly #file: string;
  #at = 0;

  constructor(text: string, file: string) {
    this.#text = text;
    this.#file = file;
  }

  /** Where the next token starts. */
  get mark(): number {
    blank.lastIndex = this.#at;
    blank.test(this.#text);
    return blank.lastIndex;
  }

  get atEnd(): boolean {
    return this.mark === this.#text.length;
  }

  get atLineEnd(): boolean {
    return this.atEnd || this.#text.slice(this.#at, this.mark).includes("\n");
  }

  locate(mark: number): Location {
    const lines = this.#text.slice(0, mark).split("\n");
    return { file: this.#file, line: lines.length, column: lines[lines.length - 1].length + 1 };
  }

  fail(reason: string, mark: number = this.mark): never {
    throw new Refusal(reason, { location: this.locate(mark) });
  }

  sees(token: string): boolean {
    return this.#text.startsWith(token, this.mark);
  }

  accept(token: string): boolean {
    if (!this.sees(token)) return false;
    this.#at = this.mark + token.length;
    return true;
  }

  expect(token: string): void {
    if (!this.accept(token)) this.fail(`expected "${token}"`);
  }

  /** Consumes what a sticky pattern matches next, if it does. */
  match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.mark;
    const found = pattern.exec(this.#text)?.[0];
    if (found !== undefined) this.#at = pattern.lastIndex;
    return found;
  }

  token(pattern: RegExp, what: string): string {
    return this.match(pattern) ?? this.fail(`expected ${what}`);
  }

  integer(): number {
    return Number(this.token(/-?\d+/y, "an integer"));
  }

  word(): string {
    return this.token(/[A-Za-z_][\w.]*/y, "a name");
  }

  /** One or more items, with commas between. */
  separated<T>(item: () => T): T[] {
    const items = [item()];
    while (this.accept(",")) items.push(item());
    return items;
  }

  /** Any number of items between brackets. */
  list<T>(open: string, close: string, item: () => T): T[] {
    this.expect(open);
    const items = this.sees(close) ? [] : this.separated(item);
    this.expect(close);
    return items;
  }
}
