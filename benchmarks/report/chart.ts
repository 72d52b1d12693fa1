/** A bar for each row, as SVG: its speed where it was timed, and its registers where it was only compiled. */
import { isMeasured, labelOf, optionsOf, type Row, speedOf } from "./rows.ts";
import { formatSpeed } from "./table.ts";

const [labelWidth, plotWidth, figureWidth, rowHeight, top] = [330, 480, 150, 16, 76];
const colours = { good: "#2166ac", bad: "#d6604d", rule: "#d0d0d0" };

interface Scale {
  readonly caption: string;
  readonly ticks: readonly number[];
  /** Where bars start. */
  readonly origin: number;
  /** From 0 at the left to 1 at the right. */
  place(value: number): number;
}

const speeds: Scale = {
  caption: "Speed: the peer's time over ours. Red is slower than the peer.",
  ticks: [0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4],
  origin: 1,
  place: (speed) => (Math.log2(speed) + 2) / 4,
};

const registers: Scale = {
  caption: "Registers for each thread. Red spills.",
  ticks: [0, 128, 256, 384, 512],
  origin: 0,
  place: (count) => count / 512,
};

const escaped = (words: string): string => words.replace(/[<>&]/g, (sign) => `&#${sign.charCodeAt(0)};`);

const text = (x: number, y: number, words: string, style = ""): string =>
  `<text x="${x}" y="${y}" ${style}>${escaped(words)}</text>`;

function barOf(row: Row): { readonly value?: number; readonly isGood: boolean; readonly figure: string } {
  if ("failure" in row) return { isGood: false, figure: "failed" };
  if (isMeasured(row))
    return { value: speedOf(row), isGood: speedOf(row) >= 1, figure: `${formatSpeed(speedOf(row))} ${row.peer}` };
  const { registers: value, spillBytes } = row.resources;
  return { value, isGood: spillBytes === 0, figure: spillBytes ? `${value}, ${spillBytes} B spill` : `${value}` };
}

export function drawChart(title: string, rows: readonly Row[]): string {
  const scale = rows.some(isMeasured) ? speeds : registers;
  const xOf = (value: number): number =>
    Math.round(labelWidth + plotWidth * Math.min(1, Math.max(0, scale.place(value))));
  let y = top;
  const bars = rows.flatMap((row, at) => {
    y += rowHeight * (at > 0 && row.group !== rows[at - 1].group ? 1.5 : 1);
    const { value = scale.origin, isGood, figure } = barOf(row);
    const [left, right] = [xOf(scale.origin), xOf(value)].sort((a, b) => a - b);
    const label = scale === speeds ? [row.name, ...optionsOf(row)].join(" ") : labelOf(row);
    return [
      text(labelWidth - 12, y, label, 'text-anchor="end"'),
      `<rect x="${left}" y="${y - 10}" width="${right - left}" height="12" fill="${isGood ? colours.good : colours.bad}"/>`,
      text(labelWidth + plotWidth + 12, y, figure),
    ];
  });
  const rules = scale.ticks.flatMap((tick) => [
    text(xOf(tick), top - 6, `${tick}`, 'text-anchor="middle"'),
    `<path d="M${xOf(tick)} ${top}V${y + 6}" stroke="${tick === scale.origin ? "black" : colours.rule}"/>`,
  ]);
  const size = `width="${labelWidth + plotWidth + figureWidth}" height="${y + 20}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="11">`,
    `<title>${escaped(title)}</title>`,
    `<rect ${size} fill="white"/>`,
    text(16, 24, title, 'font-size="14" font-weight="bold"'),
    text(16, 42, scale.caption),
    ...rules,
    ...bars,
    "</svg>\n",
  ].join("\n");
}
