/**
 * What has been done to each byte of a memory. A history is immutable, and bytes that were accessed alike share one, so
 * an access does its checks once for each run of such bytes and not for each byte.
 */
const pageBits = 12;
const pageMask = (1 << pageBits) - 1;

export class Shadow<History> {
  readonly #pages: (History[] | undefined)[] = [];
  readonly #blank: History;

  constructor(blank: History) {
    this.#blank = blank;
  }

  /** `change` is given a run's history and first address, and gives its new history. */
  update(start: number, bytes: number, change: (history: History, address: number) => History): void {
    let before: History | undefined;
    let after = this.#blank;
    for (let address = start; address < start + bytes; address++) {
      const page = this.#pages[address >>> pageBits] ?? this.#open(address >>> pageBits);
      const history = page[address & pageMask];
      if (history !== before) {
        before = history;
        after = change(history, address);
      }
      page[address & pageMask] = after;
    }
  }

  #open(number: number): History[] {
    const page = new Array<History>(pageMask + 1).fill(this.#blank);
    this.#pages[number] = page;
    return page;
  }
}
