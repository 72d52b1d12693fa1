import { type Device, elementCount } from "@core/runtime";
import type { Blueprint, Build, Launch } from "../plan/blueprint.ts";
import { launchArguments, type Place } from "../plan/places.ts";
import type { SizeValues } from "../sizes/scope.ts";

/** A blueprint's kernels, as they are built for one request. */
export interface Fitting {
  readonly blueprint: Blueprint;
  readonly sizes: SizeValues;
  /** By the kernel's number. */
  readonly builds: readonly Build[];
}

export interface Places {
  ofBuffer(buffer: number): Place;
  ofCheck(check: number): Place;
  readonly scratch?: Place;
}

/** A function that queues these launches. */
export function queueOf(launches: readonly Launch[], fitting: Fitting, places: Places, device: Device): () => void {
  const launchers = launches.map((launch) => launcherOf(launch, fitting, places, device));
  return () => {
    for (const launch of launchers) launch();
  };
}

function launcherOf(launch: Launch, { blueprint, sizes, builds }: Fitting, places: Places, device: Device): () => void {
  const build = builds[launch.kernel];
  const slots = [
    ...[...launch.reads, ...launch.writes].map(places.ofBuffer),
    ...(build.scratch === undefined ? [] : [places.scratch as Place]),
    ...launch.checks.map(places.ofCheck),
  ];
  const args = launchArguments(build, slots, sizes.of);
  const preloads = launch.preloads.map(({ to, from }) => {
    const { dtype, shape } = blueprint.buffers[to];
    // Not the padding, which in a caller's tensor is its neighbour.
    const bytes = (elementCount(shape.map(sizes.of)) * dtype.bits) / 8;
    return { to: places.ofBuffer(to), from: from === undefined ? from : places.ofBuffer(from), bytes };
  });
  return () => {
    for (const { to, from, bytes } of preloads) {
      if (!from) device.fill(to.storage, to.offset, bytes, 0);
      else if (from.storage !== to.storage || from.offset !== to.offset)
        device.copy(to.storage, to.offset, from.storage, from.offset, bytes);
    }
    build.executable.launch(args);
  };
}
