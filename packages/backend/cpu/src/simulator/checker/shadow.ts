/**
 * What has been done to each byte of a memory. A history is immutable, and bytes that were accessed alike share one, so
 * an access does its checks once for each run of such bytes and not for each byte.
 */
const pageBytes = 1024;

/** Its cells are as large as all its accesses so far allow. */
interface Page<History> {
  readonly cellBytes: number;
  readonly cells: History[];
}

export interface Change<History> {
  /** Is given a run's history and first address, and gives its new history. */
  next(history: History, address: number): History;
}

export class Shadow<History> {
  readonly #pages: (Page<History> | undefined)[] = [];
  readonly #blank: Page<History>;

  constructor(blank: History) {
    this.#blank = { cellBytes: pageBytes, cells: [blank] };
  }

  update(start: number, bytes: number, change: Change<History>): void {
    const edges = start | bytes | pageBytes;
    let before: History | undefined;
    let after = this.#blank.cells[0];
    for (let address = start; address < start + bytes; ) {
      const { cellBytes, cells } = this.#page((address / pageBytes) | 0, edges & -edges);
      const cell = ((address & (pageBytes - 1)) / cellBytes) | 0;
      if (cells[cell] !== before) {
        before = cells[cell];
        after = change.next(before, address);
      }
      cells[cell] = after;
      address += cellBytes;
    }
  }

  #page(number: number, cellBytes: number): Page<History> {
    const known = this.#pages[number];
    if (known && known.cellBytes <= cellBytes) return known;
    const coarse = known ?? this.#blank;
    const parts = coarse.cellBytes / cellBytes;
    const cells = new Array<History>(pageBytes / cellBytes);
    for (const [at, history] of coarse.cells.entries()) cells.fill(history, at * parts, (at + 1) * parts);
    this.#pages[number] = { cellBytes, cells };
    return this.#pages[number];
  }
}
