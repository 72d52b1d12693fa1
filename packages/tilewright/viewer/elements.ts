/** Makes the page's elements. A string only ever becomes a text node or an attribute's value, so no name can be markup. */
import type { Figure, Filled } from "../src/explain/explanation.ts";

export type Child = Node | string | false | undefined | readonly Child[];

/** A function is the listener of the event of that name. A name that starts with `--` is a variable of the style. */
type Properties = Readonly<
  Record<string, string | number | boolean | null | undefined | ((event: MouseEvent) => void)>
>;

function append(parent: Element, child: Child): void {
  if (typeof child === "string" || child instanceof Node) parent.append(child);
  else if (child) for (const each of child) append(parent, each);
}

function filled<Made extends HTMLElement | SVGElement>(made: Made, properties: Properties, children: Child): Made {
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") made.addEventListener(name, value as EventListener);
    else if (value === undefined || value === null || value === false) continue;
    else if (name.startsWith("--")) made.style.setProperty(name, `${value}`);
    else made.setAttribute(name, `${value}`);
  }
  append(made, children);
  return made;
}

/** `html("div.card.wide", { title }, …children)` */
export function html(selector: string, properties: Properties = {}, ...children: Child[]): HTMLElement {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag), { class: classes.join(" ") || undefined, ...properties }, children);
}

export const svg = (tag: string, properties: Properties, ...children: Child[]): SVGElement =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

/** Steps of the golden angle keep any few hues far apart. */
export const hueOf = (number: number): number => (215 + number * 137.5) % 360;

export const figures = (list: readonly Figure[]): HTMLElement =>
  html(
    "dl.figures",
    {},
    list.map(([label, value]) => html("div", {}, html("dt", {}, label), html("dd", {}, value))),
  );

export const section = (title: string, hint: string | undefined, ...children: Child[]): HTMLElement =>
  html("section", {}, html("h2", {}, title), hint && html("p.hint", {}, hint), children);

export const table = (heads: readonly string[], rows: readonly HTMLElement[]): HTMLElement =>
  html(
    "table",
    {},
    html(
      "tr",
      {},
      heads.map((head) => html("th", {}, head)),
    ),
    rows,
  );

export const cells = (...contents: Child[]): HTMLElement[] => contents.map((content) => html("td", {}, content));

/** For `data-at`: a buffer belongs to the line that makes it, and to those that fill it. */
export const keysOf = ({ place, fills = [] }: Filled): string | undefined =>
  [place ?? [], fills].flat().join(" ") || undefined;
