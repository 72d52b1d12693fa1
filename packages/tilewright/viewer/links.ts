/**
 * Links the page's two panes. An element's `data-at` lists what it stands for: lines of the source, or launches of a model.
 * Pointing at one lights up all that stand for the same, and a click keeps them lit and brings the other pane's into view.
 */
let chosen: readonly string[] = [];

const standingFor = (keys: readonly string[], within: ParentNode = document): Element[] =>
  keys.length > 0 ? [...within.querySelectorAll(keys.map((key) => `[data-at~="${key}"]`).join())] : [];

const keysOf = (target: EventTarget | null): string[] =>
  (target as Element).closest("[data-at]")?.getAttribute("data-at")?.split(" ").filter(Boolean) ?? [];

function mark(name: string, keys: readonly string[]): void {
  for (const element of document.querySelectorAll(`.${name}`)) element.classList.remove(name);
  for (const element of standingFor(keys)) element.classList.add(name);
}

/** Scrolls to the first that is lit, unless one shows already. With `onward`, to the first below those that show. */
function reveal(pane: Element, onward: boolean): void {
  const { top, bottom } = pane.getBoundingClientRect();
  const lit = standingFor(chosen, pane).map((element) => ({ element, box: element.getBoundingClientRect() }));
  if (!onward && lit.some(({ box }) => box.bottom > top + 48 && box.top < bottom - 16)) return;
  const next = (onward && lit.find(({ box }) => box.top >= bottom)) || lit[0];
  if (next) pane.scrollTop += next.box.top - top - (bottom - top) / 3;
}

export function choose(keys: readonly string[], from?: Element | null): void {
  const isRepeated = `${keys}` === `${chosen}` && from !== undefined;
  chosen = keys;
  mark("chosen", keys);
  for (const pane of document.querySelectorAll(".pane")) if (pane !== from) reveal(pane, isRepeated);
  document.dispatchEvent(new Event("chosen"));
}

export const chosenKeys = (): readonly string[] => chosen;

export function listenForLinks(): void {
  document.addEventListener("mouseover", ({ target }) => mark("pointed", keysOf(target)));
  document.addEventListener("click", ({ target }) => {
    const isSelecting = getSelection()?.isCollapsed === false;
    if (keysOf(target).length > 0 && !isSelecting) choose(keysOf(target), (target as Element).closest(".pane"));
  });
  document.addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape") choose([]);
    if (key === "Enter" && keysOf(target).length > 0) choose(keysOf(target), (target as Element).closest(".pane"));
  });
}
