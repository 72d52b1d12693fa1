/** Memory over time: a box for each buffer, as wide as its life and as tall as its bytes. */
import type { Extent } from "../src/explain/explanation.ts";
import { formatBytes } from "../src/quantities.ts";
import { cells, html, hueOf, keysOf, table } from "./elements.ts";

const percent = (fraction: number): string => `${100 * fraction}%`;

export const usedBytes = (extents: readonly Extent[]): number =>
  extents.reduce((end, { offset, bytes }) => Math.max(end, offset + bytes), 0);

/** Shows the first of a box's labels that it has room for, since a part of a name may read as another name. */
function fitLabel(box: Element): void {
  const labels = [...box.querySelectorAll("span")];
  for (const label of labels) label.hidden = false;
  const fitting = labels.find(
    ({ offsetWidth, offsetHeight }) => offsetWidth <= box.clientWidth && offsetHeight <= box.clientHeight,
  );
  for (const label of labels) label.hidden = label !== fitting;
}

const labelFitter = new ResizeObserver((boxes) => {
  for (const { target } of boxes) fitLabel(target);
});

/** `briefly` names a box that is too small for its name. */
export function memoryMap(
  extents: readonly Extent[],
  keyOf: (extent: Extent) => string | undefined,
  time: string,
  briefly?: (extent: Extent) => string,
): HTMLElement {
  const total = usedBytes(extents);
  const box = (extent: Extent): HTMLElement => {
    const { name, type, offset, bytes, slots, life, owner } = extent;
    const label = `${slots > 1 ? `${slots} × ` : ""}${type}, ${formatBytes(bytes)}`;
    const made = html(
      `div.extent${owner === undefined ? ".plain" : ""}`,
      {
        ...{ "data-at": keyOf(extent), title: `${name}: ${label}, from byte ${offset}` },
        ...{ "--hue": hueOf(owner ?? 0), "--slots": slots },
        ...{ "--top": percent(offset / total), "--height": percent(bytes / total) },
        ...{ "--left": percent(life[0]), "--width": percent(life[1] - life[0]) },
      },
      html("span", {}, html("b", {}, name), ` ${label}`),
      html("span", {}, html("b", {}, name)),
      briefly && html("span", {}, briefly(extent)),
    );
    labelFitter.observe(made);
    return made;
  };
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((at) => html("span", {}, formatBytes(Math.round(at * total))));
  return html(
    "figure.map",
    {},
    html("div.ticks", {}, ticks),
    html("div.plot", {}, extents.map(box)),
    html("figcaption", {}, `${time} →`),
  );
}

export function sharedMemoryView(extents: readonly Extent[], capacity: number): HTMLElement[] {
  if (extents.length === 0) return [html("p.hint", {}, "This launch uses no shared memory.")];
  const used = usedBytes(extents);
  const row = (extent: Extent): HTMLElement => {
    const { name, type, offset, bytes, slots } = extent;
    return html(
      "tr",
      { "data-at": keysOf(extent) },
      cells(name, `${slots > 1 ? `${slots} × ` : ""}${type}`, `${offset}`, formatBytes(bytes)),
    );
  };
  return [
    html("p", {}, `${formatBytes(used)} of the ${formatBytes(capacity)} that a block may have`),
    html("div.meter", { "--share": used / capacity }),
    memoryMap(extents, keysOf, "the program, in order"),
    table(["buffer", "holds", "offset", "size"], extents.map(row)),
  ];
}
