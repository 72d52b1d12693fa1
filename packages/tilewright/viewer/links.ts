/**
 * Links the page's two panes. An element's `data-at` lists what it stands for: lines of the source, or launches of a model.
 * Pointing at one lights up all that stand for the same, and a click keeps them lit and brings the other pane's into view.
 * Each pane is one stop of the Tab key. Within it, the arrows go from element to element.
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
  for (const pane of document.querySelectorAll(".pane")) if (pane !== from) rove(pane, firstStopIn(pane));
}

export const chosenKeys = (): readonly string[] => chosen;

const stopsIn = (pane: Element): HTMLElement[] => [
  ...pane.querySelectorAll<HTMLElement>("[data-at]:not(path, .unused)"),
];

/** Makes `stop` the element of its pane that Tab comes to. */
function rove(pane: Element, stop: HTMLElement | undefined): void {
  for (const other of pane.querySelectorAll("[data-at][tabindex]"))
    if (other !== stop) other.removeAttribute("tabindex");
  stop?.setAttribute("tabindex", "0");
}

function focusOn(pane: Element, stop: HTMLElement | undefined): void {
  if (!stop) return;
  stop.setAttribute("tabindex", "0");
  stop.focus();
  rove(pane, stop);
}

/** The first that is chosen, and that is not scrolled out at the top if there is such a one. */
function firstStopIn(pane: Element): HTMLElement | undefined {
  const [stops, { top }] = [stopsIn(pane), pane.getBoundingClientRect()];
  const lit = stops.filter(({ classList }) => classList.contains("chosen"));
  const wanted = lit.length > 0 ? lit : stops;
  return wanted.find((stop) => stop.getBoundingClientRect().top >= top) ?? wanted[0];
}

export const focusChosen = (pane: Element): void => focusOn(pane, firstStopIn(pane));

function press(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  const pane = target.closest(".pane");
  if (event.key === "Escape") choose([]);
  if (!pane || !target.matches("[data-at]") || event.altKey || event.ctrlKey || event.metaKey) return;
  const stops = stopsIn(pane);
  const at = stops.indexOf(target);
  const [left, right] = document.querySelectorAll(".pane");
  const cross = (other: Element): void => {
    if (other === pane) return;
    if (`${keysOf(target)}` !== `${chosen}`) choose(keysOf(target), pane);
    focusChosen(other);
  };
  const actions: Readonly<Record<string, () => void>> = {
    Enter: () => choose(keysOf(target), pane),
    ArrowUp: () => focusOn(pane, stops[at - 1]),
    ArrowDown: () => focusOn(pane, stops[at + 1]),
    Home: () => focusOn(pane, stops[0]),
    End: () => focusOn(pane, stops.at(-1)),
    ArrowLeft: () => cross(left),
    ArrowRight: () => cross(right),
  };
  if (!Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
}

export function listenForLinks(): void {
  for (const name of ["mouseover", "focusin"])
    document.addEventListener(name, ({ target }) => mark("pointed", keysOf(target)));
  document.addEventListener("click", ({ target }) => {
    const isSelecting = getSelection()?.isCollapsed === false;
    if (keysOf(target).length > 0 && !isSelecting) choose(keysOf(target), (target as Element).closest(".pane"));
  });
  document.addEventListener("keydown", press);
}
