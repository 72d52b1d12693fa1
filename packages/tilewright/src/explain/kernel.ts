/** Compiles one program stage by stage, and keeps what each looked like. */
import { resolve } from "node:path";
import { type Location, type Operation, print } from "@core/ir";
import { figuresOf } from "@core/runtime";
import { launchesOf, lower, type Target } from "@dialect/gpu-layout";
import { backendFor } from "../backends.ts";
import type { Unit } from "../cli/units.ts";
import type { KernelExplanation, Listing, Remark } from "./explanation.ts";
import { LayoutGallery } from "./layouts.ts";
import { describeSchedule } from "./schedule.ts";
import type { Sources } from "./sources.ts";

/** For each line of an op's text. An op has one line, and one more to close each region. */
const originsIn = (op: Operation): (Location | undefined)[] => [
  op.location,
  ...op.regions.flatMap((region) => [...region.operations.flatMap(originsIn), op.location]),
];

function remarkOf(whole: string, isWarning: boolean, sources: Sources): Remark {
  const [, file, line, text] = /^(.+?):(\d+):\d+: (.*)$/s.exec(whole) ?? [];
  const place = text && sources.placeOf({ file: resolve(file), line: Number(line) });
  return place ? { text, isWarning, place } : { text: whole, isWarning };
}

/** The files that these lines come from, the most frequent first. */
function filesOf({ places }: Listing): number[] {
  const counts = new Map<number, number>();
  for (const file of places.flatMap((place) => (place ? Number.parseInt(place, 10) : [])))
    counts.set(file, (counts.get(file) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]).map(([file]) => file);
}

export function explainKernel(unit: Unit, target: Target, sources: Sources, name?: string): KernelExplanation {
  const backend = backendFor(target.name);
  const program = unit.block();
  const [laidOut, scheduled, threaded] = (["layout", "schedule", "thread"] as const).map(
    (until) => lower(program, unit.variant, target, { until }).program,
  );
  const generated = backend.generate(program, unit.variant, target);
  const report = backend.report(generated, target);

  const gallery = new LayoutGallery(sources);
  gallery.collect(laidOut, true);
  gallery.collect(scheduled, false);
  const listing = (stage: string, text: string, origins: readonly (Location | undefined)[]): Listing => ({
    stage,
    lines: text.trimEnd().split("\n"),
    places: origins.map((origin) => sources.placeOf(origin) ?? null),
  });
  const traced = unit.traced?.();
  const isTiled = traced && print(traced) !== print(program);
  const levels = {
    ...(isTiled && { tile: traced }),
    block: program,
    layout: laidOut,
    schedule: scheduled,
    thread: threaded,
  };
  const listings = [
    ...Object.entries(levels).map(([stage, root]) => listing(stage, gallery.abbreviate(print(root)), originsIn(root))),
    listing("source", generated.source, generated.origins ?? []),
  ];

  const launches = launchesOf(scheduled).map((launch, at) => {
    const own = report.kernels[at];
    const remarks = [
      ...own.warnings.map((text) => remarkOf(text, true, sources)),
      ...own.notes.map((text) => remarkOf(text, false, sources)),
    ];
    return { name: own.name, figures: figuresOf(own), remarks, ...describeSchedule(launch, target, sources) };
  });
  const layouts = gallery.pictures(target.waveSize);
  return { name: name ?? program.symbol, files: filesOf(listings[0]), listings, layouts, launches };
}
