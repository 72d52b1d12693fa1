/** A layout as a picture: a cell for each element, coloured by who holds it. */
import type { LayoutPicture } from "../src/explain/explanation.ts";
import { counted } from "../src/quantities.ts";
import { html, hueOf, section } from "./elements.ts";

/** For each cell, what one way of looking at the layout makes of it. */
interface Lens {
  readonly colour: (cell: number) => string;
  readonly label: (cell: number) => number;
}

interface Reading {
  readonly count: number;
  readonly summary: string;
  readonly lenses: Readonly<Record<string, Lens>>;
  describe(cell: number): string;
  /** Cells with the same are lit together. */
  group(cell: number): number;
}

const greatest = (values: readonly number[]): number => values.reduce((a, b) => Math.max(a, b));

function ramp(label: Lens["label"], count: number): Lens {
  return {
    label,
    colour: (cell) => `oklch(${0.66 + 0.1 * (label(cell) % 2)} 0.13 ${270 - (280 * label(cell)) / count})`,
  };
}

function readingOf({ cells }: LayoutPicture, waveSize: number): Reading {
  if ("byteOffsets" in cells) {
    const { byteOffsets } = cells;
    const banks = (cell: number): number => Math.floor(byteOffsets[cell] / 16) % 8;
    return {
      count: byteOffsets.length,
      summary: "in shared memory",
      lenses: { banks: ramp(banks, 8), address: ramp((cell) => byteOffsets[cell], greatest(byteOffsets) + 1) },
      describe: (cell) => `at byte ${byteOffsets[cell]}, in part ${banks(cell)} of the 8 in a line of 128 bytes`,
      group: banks,
    };
  }
  const { threads, registers, copies } = cells;
  const [warp, lane] = [
    (cell: number) => Math.floor(threads[cell] / waveSize),
    (cell: number) => threads[cell] % waveSize,
  ];
  const held = greatest(registers) + 1;
  return {
    count: threads.length,
    summary: `${counted(held, "element")} a thread${copies > 1 ? `, ${copies} copies` : ""}`,
    lenses: {
      warp: { label: warp, colour: (cell) => `oklch(${0.68 + 0.04 * (lane(cell) % 4)} 0.12 ${hueOf(warp(cell))})` },
      lane: ramp(lane, waveSize),
      register: ramp((cell) => registers[cell], held),
    },
    describe: (cell) => `warp ${warp(cell)}, lane ${lane(cell)}, register ${registers[cell]}`,
    group: (cell) => threads[cell],
  };
}

const [widest, tallest, labelledSide] = [320, 256, 20];

function card(picture: LayoutPicture, number: number, waveSize: number): HTMLElement {
  const { shape, columns, uses, places, text } = picture;
  const reading = readingOf(picture, waveSize);
  const rows = Math.ceil(reading.count / columns);
  const fitted = Math.max(1, Math.min(Math.floor(widest / columns), Math.floor(tallest / rows), 24));
  const canvas = document.createElement("canvas");
  const readout = html("p.readout", {}, "Point at an element.");
  const state = { lens: Object.values(reading.lenses)[0], isZoomed: false, lit: undefined as number | undefined };

  /** Zoomed, it shows the top left corner, with a number in each cell. */
  const geometry = () => {
    if (!state.isZoomed)
      return {
        across: columns,
        down: rows,
        width: columns === 1 ? 24 : fitted,
        height: Math.max(fitted, Math.min(Math.floor(64 / rows), 16)),
      };
    return { across: Math.min(columns, 32), down: Math.min(rows, 16), width: 22, height: labelledSide };
  };

  function draw(): void {
    const { across, down, width, height } = geometry();
    Object.assign(canvas, { width: across * width * 2, height: down * height * 2 });
    canvas.style.width = `${across * width}px`;
    const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
    pen.scale(2, 2);
    Object.assign(pen, { font: "10px sans-serif", textAlign: "center", textBaseline: "middle" });
    const gap = Math.min(width, height) >= 8 ? 0.5 : 0;
    for (let at = 0; at < across * down; at++) {
      const [row, column] = [Math.floor(at / across), at % across];
      const cell = row * columns + column;
      if (cell >= reading.count) break;
      pen.globalAlpha = state.lit === undefined || reading.group(cell) === state.lit ? 1 : 0.2;
      pen.fillStyle = state.lens.colour(cell);
      pen.fillRect(column * width, row * height, width - gap, height - gap);
      if (Math.min(width, height) < labelledSide) continue;
      pen.fillStyle = "#111";
      pen.fillText(`${state.lens.label(cell)}`, (column + 0.5) * width, (row + 0.5) * height);
    }
  }

  function light(lit: number | undefined): void {
    if (lit === state.lit) return;
    state.lit = lit;
    draw();
  }

  canvas.addEventListener("mouseleave", () => light(undefined));
  canvas.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    const { across, down } = geometry();
    const [row, column] = [(offsetY / canvas.clientHeight) * down, (offsetX / canvas.clientWidth) * across].map(
      Math.floor,
    );
    const cell = row * columns + column;
    if (cell < 0 || cell >= reading.count) return;
    const coordinates = shape.map(
      (extent, axis) => Math.floor(shape.slice(axis + 1).reduce((at, inner) => at / inner, cell)) % extent,
    );
    readout.textContent = `[${coordinates.join(", ")}]: ${reading.describe(cell)}`;
    light(reading.group(cell));
  });

  const choices = Object.entries(reading.lenses).map(([name, lens]) => ({
    lens,
    button: html("button", { click: () => change({ lens }) }, name),
  }));
  const zoom = html("button.zoom", { click: () => change({ isZoomed: !state.isZoomed }) }, "zoom");
  function change(changes: Partial<typeof state>): void {
    Object.assign(state, changes);
    for (const { lens, button } of choices) button.setAttribute("aria-pressed", `${lens === state.lens}`);
    zoom.setAttribute("aria-pressed", `${state.isZoomed}`);
    draw();
  }
  change({});

  const isCut = reading.count < shape.reduce((a, b) => a * b);
  return html(
    "article.card.picture",
    { id: `layout-${number}`, "data-at": places.join(" ") },
    html(
      "h3",
      {},
      html("span.layout", {}, `#L${number}`),
      ` [${shape.join(", ")}] `,
      html("small", {}, reading.summary),
    ),
    html("p.uses", {}, uses.join(" · "), isCut && ` (the first ${rows} rows)`),
    html(
      "div.pills",
      {},
      choices.map(({ button }) => button),
      zoom,
    ),
    canvas,
    readout,
    html("details", {}, html("summary", {}, "bases"), html("code", {}, text)),
  );
}

/** `asked` is shown even if it is only a step of a reduction. */
export function layoutsView(pictures: readonly LayoutPicture[], waveSize: number, asked?: number): HTMLElement {
  const weightOf = ({ cells }: LayoutPicture): number =>
    "threads" in cells ? 2 * cells.threads.length : cells.byteOffsets.length;
  const cards = [...pictures.entries()]
    .filter(([number, { isPrincipal }]) => isPrincipal || number === asked)
    .sort(([, a], [, b]) => weightOf(b) - weightOf(a))
    .map(([number, picture]) => card(picture, number, waveSize));
  const hint =
    pictures.length > 0
      ? "Who holds each element of a tile, or where it lies in its buffer."
      : "This kernel has no tiles.";
  return section("Layouts", hint, html("div.gallery", {}, cards));
}
