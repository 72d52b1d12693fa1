import { setImmediate } from "node:timers/promises";

/** Makes a function of one item from a function of many. The items that arrive while one batch runs form the next. */
export function batching<Item, Result>(
  run: (items: Item[]) => Promise<Result[]>,
  most: number,
): (item: Item) => Promise<Result> {
  let open: { readonly items: Item[]; readonly results: Promise<Result[]> } | undefined;
  let latest: Promise<unknown> = Promise.resolve();

  async function runAfter(earlier: Promise<unknown>, items: Item[]): Promise<Result[]> {
    await Promise.allSettled([earlier]);
    await setImmediate();
    if (open?.items === items) open = undefined;
    return run(items);
  }

  return async (item) => {
    if (!open || open.items.length === most) {
      const items: Item[] = [];
      open = { items, results: runAfter(latest, items) };
      latest = open.results;
    }
    const at = open.items.push(item) - 1;
    return (await open.results)[at];
  };
}
