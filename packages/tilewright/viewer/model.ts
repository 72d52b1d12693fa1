/** A model's page: its graph on the left, a row for each launch, and on the right its memory and the chosen launch. */
import type { Explanation, FusedKernel, GraphArray, ModelExplanation } from "../src/explain/explanation.ts";
import { formatBytes, formatTime } from "../src/quantities.ts";
import { code } from "./code.ts";
import { type Child, cells, figures, html, hueOf, section, svg, table } from "./elements.ts";
import { chosenKeys } from "./links.ts";
import { memoryMap } from "./memory.ts";
import { linkTo } from "./route.ts";

/** In pixels. The rows are all as tall, so that edges can be drawn without measuring them. */
const [rowHeight, laneWidth] = [68, 10];

export const keyOf = (launch: number): string => `launch${launch}`;
const anchors = /^(matmul|convolution|attend|reduce|cumsum|scatter|gather)/;

/** Each edge runs down the lane nearest the rows that is free all its way. Row 0 has the model's inputs. */
function edgesOf({ launches }: ModelExplanation): SVGElement {
  const edges = launches.flatMap(({ reads }, at) =>
    [...new Set(reads.map(({ from = -1 }) => from))].map((from) => ({ from, to: at })),
  );
  const lanes: (typeof edges)[] = [];
  const laneOf = (edge: (typeof edges)[number]): number => {
    const isFree = (lane: typeof edges): boolean =>
      lane.every(({ from, to }) => from === edge.from || to <= edge.from || from >= edge.to);
    const lane = lanes.find(isFree) ?? lanes[lanes.push([]) - 1];
    lane.push(edge);
    return lanes.indexOf(lane);
  };
  const placed = edges.sort((a, b) => a.to - a.from - (b.to - b.from)).map((edge) => ({ ...edge, lane: laneOf(edge) }));
  const width = (lanes.length + 1) * laneWidth;
  const paths = placed.map(({ from, to, lane }) => {
    const [top, bottom, x] = [(from + 1.66) * rowHeight, (to + 1.34) * rowHeight, width - (lane + 1) * laneWidth];
    const d = `M${width} ${top} H${x + 6} q-6 0 -6 6 V${bottom - 6} q0 6 6 6 H${width} m-4 -3 l4 3 l-4 3`;
    return svg("path", { d, "data-at": `${keyOf(from)} ${keyOf(to)}`, "--hue": hueOf(from + 1) });
  });
  return svg("svg", { class: "edges", width, height: (launches.length + 1) * rowHeight }, paths);
}

function chipsOf({ operations }: FusedKernel): HTMLElement[] {
  const counts = new Map<string, number>();
  for (const operation of operations) counts.set(operation, (counts.get(operation) ?? 0) + 1);
  const chip = ([name, count]: [string, number]): HTMLElement =>
    html(anchors.test(name) ? "span.chip.anchor" : "span.chip", {}, name, count > 1 && ` ×${count}`);
  return counts.size > 0 ? [...counts].map(chip) : [html("span.chip", {}, "copy")];
}

function graphPane(model: ModelExplanation): HTMLElement {
  const longest = Math.max(...model.launches.map(({ milliseconds = 0 }) => milliseconds));
  const row = (launch: FusedKernel, at: number): HTMLElement =>
    html(
      "div.launch",
      { "data-at": keyOf(at), "--hue": hueOf(at + 1) },
      html("b.order", {}, `${at + 1}`),
      html(
        "div",
        {},
        html("p", {}, chipsOf(launch)),
        html(
          "p.hint",
          { title: launch.writes[0].reason },
          html("code", {}, launch.writes[0].type),
          ` ${launch.writes[0].reason}`,
        ),
      ),
      launch.milliseconds !== undefined &&
        html(
          "div.time",
          {},
          formatTime(launch.milliseconds),
          html("div.meter", { "--share": launch.milliseconds / longest }),
        ),
    );
  const inputs = model.inputs.map(({ name, type }) => html("span.chip", {}, html("b", {}, name), ` ${type}`));
  const first = html(
    "div.launch.inputs",
    { "--hue": hueOf(0) },
    html("b.order", {}, "in"),
    html("div", {}, html("p", {}, inputs)),
  );
  return html(
    "div.graph",
    { "--row": `${rowHeight}px` },
    edgesOf(model),
    html("div.launches", {}, first, model.launches.map(row)),
  );
}

function launchView({ kernels }: Explanation, launch: FusedKernel, at: number): Child {
  const { name, launches } = kernels[launch.kernel];
  const array = ({ name: own, type }: GraphArray): Child => [html("b", {}, own), " ", html("code", {}, type)];
  const rows = [
    ...launch.reads.map((read) =>
      html(
        "tr",
        { "data-at": read.from === undefined ? undefined : keyOf(read.from) },
        cells("reads", array(read), read.from === undefined ? "an input" : `from launch ${read.from + 1}`),
      ),
    ),
    ...(launch.weightBytes > 0 ? [html("tr", {}, cells("reads", "weights", formatBytes(launch.weightBytes)))] : []),
    ...launch.writes.map((written) =>
      html("tr", {}, cells("writes", array(written), `not fused further: ${written.reason}`)),
    ),
    ...(launch.names.length > 0
      ? [html("tr", {}, cells("computes"), html("td", { colspan: 2 }, launch.names.join(", ")))]
      : []),
  ];
  const open = html("a.open", { href: linkTo({ kernel: launch.kernel, launch: at + 1 }) }, "open its kernel →");
  return html(
    "section",
    {},
    html("h2", {}, `Launch ${at + 1}: ${name}`, open),
    figures(launches[0].figures.slice(0, 6)),
    html("table", {}, rows),
    code(launch.text.split("\n")),
  );
}

/** What a launch fuses, to stand above its kernel's source. Launches that differ only in their arrays share a kernel. */
export function fusedView({ launches }: ModelExplanation, at: number): Child {
  const sharers = [...launches.keys()].filter(
    (other) => other !== at && launches[other].kernel === launches[at].kernel,
  );
  const links = sharers.map((other) => [" ", html("a", { href: linkTo({ launch: other + 1 }) }, `${other + 1}`)]);
  return [
    html("h2.file", {}, `the fused operations of launch ${at + 1}`),
    sharers.length > 0 &&
      html("p.hint.sharers", {}, "These launches share its kernel, each with its own arrays:", links),
    code(launches[at].text.split("\n")),
  ];
}

function boundariesView({ launches }: ModelExplanation): HTMLElement {
  const byReason = new Map<string, string[]>();
  for (const [at, { writes }] of launches.entries())
    for (const { reason } of writes) byReason.set(reason, [...(byReason.get(reason) ?? []), keyOf(at)]);
  const rows = [...byReason]
    .sort((a, b) => b[1].length - a[1].length)
    .map(([reason, keys]) => html("tr", { "data-at": keys.join(" ") }, cells(`${keys.length}`, reason)));
  return section(
    "Why kernels end",
    "Click a launch to see what it fuses.",
    table(["arrays", "why each lies in memory"], rows),
  );
}

function floorsView({ launches, aboveFloor = [] }: ModelExplanation): Child {
  const rows = aboveFloor.map(({ launches: own, milliseconds, floor }) =>
    html(
      "tr.above-floor",
      { "data-at": own.map(keyOf).join(" ") },
      cells(chipsOf(launches[own[0]]), `${own.length}`, ...[milliseconds, floor, milliseconds - floor].map(formatTime)),
    ),
  );
  return (
    rows.length > 0 &&
    section(
      "Furthest above their floor",
      "A kernel's floor is the time that the device needs to move its bytes once, or to do its products at its peak.",
      table(["kernel", "launches", "time", "floor", "lost"], rows),
    )
  );
}

export function modelPage(explanation: Explanation, model: ModelExplanation, signal: AbortSignal): HTMLElement[] {
  const detail = html("div");
  const showChosen = (): void => {
    const at = model.launches.findIndex((_, launch) => `${chosenKeys()}` === keyOf(launch));
    detail.replaceChildren(html("div", {}, at >= 0 && launchView(explanation, model.launches[at], at)));
    history.replaceState(null, "", linkTo({ launch: at < 0 ? undefined : at + 1 }));
  };
  document.addEventListener("chosen", showChosen, { signal });
  const timing = model.timedOn
    ? `Each kernel was timed by itself on ${model.timedOn}.`
    : "With a card, each launch also has its time.";
  const arena =
    model.arena.length > 0
      ? section(
          "Memory plan",
          "The arrays between launches share one arena.",
          memoryMap(
            model.arena.map((extent) => ({ ...extent, owner: (extent.owner ?? 0) + 1 })),
            ({ owner = 0 }) => keyOf(owner - 1),
            "launches, in order",
            ({ owner }) => `${owner}`,
          ),
        )
      : section("Memory plan", "No array lies between two launches.");
  return [
    html("div.side", {}, html("div.pane.source", {}, graphPane(model))),
    html(
      "div.side",
      {},
      html(
        "div.pane.view",
        {},
        section("Model", timing, figures(model.figures)),
        floorsView(model),
        arena,
        detail,
        boundariesView(model),
      ),
    ),
  ];
}
