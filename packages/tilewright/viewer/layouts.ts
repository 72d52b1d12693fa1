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

const steps: Readonly<Record<string, readonly [down: number, across: number]>> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-8, 0],
  PageDown: [8, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};

function card(picture: LayoutPicture, number: number, waveSize: number): HTMLElement {
  const { shape, columns, uses, places, text } = picture;
  const reading = readingOf(picture, waveSize);
  const rows = Math.ceil(reading.count / columns);
  const fitted = Math.max(1, Math.min(Math.floor(widest / columns), Math.floor(tallest / rows), 24));
  const canvas = html("canvas", { tabindex: 0, "aria-label": `the elements of layout ${number}` }) as HTMLCanvasElement;
  // Zoomed, the whole sheet is too large for a canvas, so the canvas stays in the frame and draws what scrolls by.
  const sheet = html("div.sheet", {}, canvas);
  const frame = html("div.frame", { scroll: () => draw(), tabindex: -1 }, sheet);
  const readout = html("p.readout", { "aria-live": "polite" }, "Point at an element, or use the arrow keys.");
  const state = { lens: Object.values(reading.lenses)[0], isZoomed: false, cursor: 0, isLit: false };

  /** Zoomed, it shows a part, with a number in each cell. */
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
    Object.assign(sheet.style, { width: `${columns * width}px`, height: state.isZoomed ? `${rows * height}px` : "" });
    const [own, whole] = [canvas, sheet].map((element) => element.getBoundingClientRect());
    const [left, top] = [own.left - whole.left, own.top - whole.top];
    const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
    pen.setTransform(2, 0, 0, 2, -2 * left, -2 * top);
    Object.assign(pen, { font: "10px sans-serif", textAlign: "center", textBaseline: "middle" });
    const gap = Math.min(width, height) >= 8 ? 0.5 : 0;
    for (let at = 0; at < (across + 1) * (down + 1); at++) {
      const row = Math.floor(top / height) + Math.floor(at / (across + 1));
      const column = Math.floor(left / width) + (at % (across + 1));
      const cell = row * columns + column;
      if (column >= columns || cell >= reading.count) continue;
      pen.globalAlpha = !state.isLit || reading.group(cell) === reading.group(state.cursor) ? 1 : 0.2;
      pen.fillStyle = state.lens.colour(cell);
      pen.fillRect(column * width, row * height, width - gap, height - gap);
      if (Math.min(width, height) < labelledSide) continue;
      pen.fillStyle = "#111";
      pen.fillText(`${state.lens.label(cell)}`, (column + 0.5) * width, (row + 0.5) * height);
    }
    if (!state.isLit) return;
    Object.assign(pen, { globalAlpha: 1, strokeStyle: getComputedStyle(canvas).color });
    pen.strokeRect((state.cursor % columns) * width, Math.floor(state.cursor / columns) * height, width, height);
  }

  function pick(cursor: number): void {
    if (cursor < 0 || cursor >= reading.count || (cursor === state.cursor && state.isLit)) return;
    const coordinates = shape.map(
      (extent, axis) => Math.floor(shape.slice(axis + 1).reduce((at, inner) => at / inner, cursor)) % extent,
    );
    readout.textContent = `[${coordinates.join(", ")}]: ${reading.describe(cursor)}`;
    change({ cursor, isLit: true });
  }

  function scrollToCursor(): void {
    const { width, height } = geometry();
    const [left, top] = [(state.cursor % columns) * width, Math.floor(state.cursor / columns) * height];
    frame.scrollLeft = Math.min(left, Math.max(frame.scrollLeft, left + width - frame.clientWidth));
    frame.scrollTop = Math.min(top, Math.max(frame.scrollTop, top + height - frame.clientHeight));
  }

  for (const name of ["mouseleave", "blur"]) canvas.addEventListener(name, () => change({ isLit: false }));
  canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && pick(state.cursor));
  canvas.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    const [own, whole] = [canvas, sheet].map((element) => element.getBoundingClientRect());
    const { across, down } = geometry();
    const row = Math.floor(((offsetY + own.top - whole.top) / own.height) * down);
    pick(row * columns + Math.floor(((offsetX + own.left - whole.left) / own.width) * across));
  });
  canvas.addEventListener("dblclick", () => toggleZoom());
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Enter") toggleZoom();
    if (!Object.hasOwn(steps, event.key) || event.altKey) return;
    event.preventDefault();
    const [down, across] = steps[event.key];
    const within = (at: number, count: number): number => Math.max(0, Math.min(at, count - 1));
    pick(
      within(Math.floor(state.cursor / columns) + down, rows) * columns +
        within((state.cursor % columns) + across, columns),
    );
    scrollToCursor();
  });

  function toggleZoom(): void {
    change({ isZoomed: !state.isZoomed });
    scrollToCursor();
  }

  const choices = Object.entries(reading.lenses).map(([name, lens]) => ({
    lens,
    button: html("button", { click: () => change({ lens }) }, name),
  }));
  const zoom = html("button.zoom", { click: toggleZoom }, "zoom");
  function change(changes: Partial<typeof state>): void {
    Object.assign(state, changes);
    for (const { lens, button } of choices) button.setAttribute("aria-pressed", `${lens === state.lens}`);
    zoom.setAttribute("aria-pressed", `${state.isZoomed}`);
    frame.classList.toggle("zoomed", state.isZoomed);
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
    frame,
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
