/** A kernel's page: the user's source on the left, and on the right one view of what became of it. */
import type { Explanation, KernelExplanation, LaunchSummary, Listing, Place } from "../src/explain/explanation.ts";
import { counted } from "../src/quantities.ts";
import { code } from "./code.ts";
import { type Child, figures, html, section } from "./elements.ts";
import { layoutsView } from "./layouts.ts";
import { sharedMemoryView } from "./memory.ts";
import { pipelineView } from "./pipeline.ts";
import { linkTo, type Route } from "./route.ts";

const stageHints: Readonly<Record<string, string>> = {
  tile: "As it was traced, with fragments and shared buffers.",
  block: "Tiles are values, and loops carry them.",
  layout: "Each tile has a layout. Click one to see it.",
  schedule: "Roles, stages, waits, barriers and offsets.",
  thread: "What one thread does, an instruction at a time.",
  source: "What the vendor's compiler is given.",
};

function lineOf({ files }: Explanation, place: Place): string {
  const [file, line] = place.split(":");
  return `${files[Number(file)].name}:${line}`;
}

const reportView = (explanation: Explanation, { figures: list, remarks }: LaunchSummary): Child => [
  figures(list),
  html(
    "ul.remarks",
    {},
    remarks.map(({ text, isWarning, place }) =>
      html(
        isWarning ? "li.warning" : "li",
        { "data-at": place },
        text,
        place && html("small", {}, lineOf(explanation, place)),
      ),
    ),
  ),
];

const link = (changes: Route, isCurrent: boolean, label: string): HTMLElement =>
  html("a", { id: `tab-${label}`, href: linkTo(changes), "aria-current": isCurrent }, label);

/** The bar beside a line's number shows how much of the listing it accounts for. */
function sourcePane({ files }: Explanation, kernel: KernelExplanation, { stage, places }: Listing): Child {
  const counts = new Map<string, number>();
  for (const place of places) if (place) counts.set(place, (counts.get(place) ?? 0) + 1);
  const most = Math.max(...counts.values());
  return kernel.files.map((file) => [
    html("h2.file", {}, files[file].name),
    code(files[file].lines, (number) => {
      const at = `${file}:${number + 1}`;
      const count = counts.get(at);
      return {
        at,
        share: count ? Math.sqrt(count / most) : 0,
        title: count ? `${counted(count, "line")} of the stage ${stage}` : undefined,
      };
    }),
  ]);
}

/** `origin` stands in front of the source, for a kernel that the compiler wrote. */
export function kernelPage(
  explanation: Explanation,
  kernel: KernelExplanation,
  route: Route,
  origin?: Child,
): HTMLElement[] {
  const { listings, launches, layouts } = kernel;
  const { waveSize, sharedBytes } = explanation.target;
  const listing = listings.find(({ stage }) => stage === route.stage) ?? listings[listings.length - 1];
  const perLaunch = (show: (launch: LaunchSummary) => Child) => (): Child =>
    launches.map((launch) => section(launch.name, undefined, show(launch)));
  const views: Readonly<Record<string, () => Child>> = {
    report: perLaunch((launch) => reportView(explanation, launch)),
    stages: () => code(listing.lines, (at) => ({ at: listing.places[at] }), true),
    layouts: () => layoutsView(layouts, waveSize, route.layout),
    "shared memory": perLaunch(({ sharedMemory }) => sharedMemoryView(sharedMemory, sharedBytes)),
    pipeline: perLaunch(pipelineView),
  };
  const current = Object.keys(views).find((name) => name === route.view) ?? "report";
  const tabs = Object.keys(views).map((view) => link({ view, layout: undefined }, view === current, view));
  const stages = listings.map(({ stage }) => link({ stage }, stage === listing.stage, stage));
  return [
    html("div.side", {}, html("div.pane.source", {}, origin, sourcePane(explanation, kernel, listing))),
    html(
      "div.side",
      {},
      html("nav.tabs", {}, tabs),
      current === "stages" && html("nav.pills.stages", {}, stages, html("span.hint", {}, stageHints[listing.stage])),
      html("div.pane.view", {}, views[current]()),
    ),
  ];
}
