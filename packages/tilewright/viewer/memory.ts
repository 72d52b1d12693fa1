/** Memory over time: a box for each buffer, as wide as its life and as tall as its bytes. */
import type { Extent } from "../src/explain/explanation.ts";
import { formatBytes } from "../src/quantities.ts";
import { cells, html, hueOf, table } from "./elements.ts";

const percent = (fraction: number): string => `${100 * fraction}%`;

export const usedBytes = (extents: readonly Extent[]): number =>
  extents.reduce((end, { offset, bytes }) => Math.max(end, offset + bytes), 0);

export function memoryMap(
  extents: readonly Extent[],
  keyOf: (extent: Extent) => string | undefined,
  time: string,
): HTMLElement {
  const total = usedBytes(extents);
  const box = (extent: Extent): HTMLElement => {
    const { name, type, offset, bytes, slots, life, owner } = extent;
    const label = `${slots > 1 ? `${slots} × ` : ""}${type}, ${formatBytes(bytes)}`;
    const isRoomy = bytes / total > 0.07 && life[1] - life[0] > 0.09;
    return html(
      `div.extent${owner === undefined ? ".plain" : ""}`,
      {
        ...{ "data-at": keyOf(extent), title: `${name}: ${label}, from byte ${offset}` },
        ...{ "--hue": hueOf(owner ?? 0), "--slots": slots },
        ...{ "--top": percent(offset / total), "--height": percent(bytes / total) },
        ...{ "--left": percent(life[0]), "--width": percent(life[1] - life[0]) },
      },
      isRoomy && html("span", {}, html("b", {}, name), life[1] - life[0] > 0.35 && ` ${label}`),
    );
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
  const row = ({ name, type, offset, bytes, slots, place }: Extent): HTMLElement =>
    html(
      "tr",
      { "data-at": place },
      cells(name, `${slots > 1 ? `${slots} × ` : ""}${type}`, `${offset}`, formatBytes(bytes)),
    );
  return [
    html("p", {}, `${formatBytes(used)} of the ${formatBytes(capacity)} that a block may have`),
    html("div.meter", { "--share": used / capacity }),
    memoryMap(extents, ({ place }) => place, "the program, in order"),
    table(["buffer", "holds", "offset", "size"], extents.map(row)),
  ];
}
