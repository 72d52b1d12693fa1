import { type Device, elementCount, type Tensor } from "@core/runtime";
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

export type Arguments = readonly (Tensor | number)[];

/**
 * A function that queues these launches. Its first call makes each launch as soon as it has the arguments, and keeps none, since
 * many shapes never come again.
 */
export function queueOf(launches: readonly Launch[], fitting: Fitting, places: Places, device: Device): () => void {
  const kept: Arguments[] = [];
  let isKeeping = false;
  return () => {
    const byKernel = new Array<Arguments | undefined>(fitting.builds.length);
    for (let at = 0; at < launches.length; at++) {
      const launch = launches[at];
      const args = kept[at] ?? argumentsOf(launch, fitting, places, byKernel[launch.kernel]);
      byKernel[launch.kernel] = args;
      if (isKeeping) kept[at] = args;
      preload(launch, fitting, places, device);
      fitting.builds[launch.kernel].executable.launch(args);
    }
    isKeeping = true;
  };
}

export function argumentsOf(
  launch: Launch,
  { sizes, builds }: Fitting,
  places: Places,
  earlier?: Arguments,
): Arguments {
  const build = builds[launch.kernel];
  const slots: Place[] = [];
  for (const buffer of launch.reads) slots.push(places.ofBuffer(buffer));
  for (const buffer of launch.writes) slots.push(places.ofBuffer(buffer));
  if (build.scratch !== undefined) slots.push(places.scratch as Place);
  for (const check of launch.checks) slots.push(places.ofCheck(check));
  return launchArguments(build, slots, sizes.of, earlier);
}

function preload({ preloads }: Launch, { blueprint, sizes }: Fitting, places: Places, device: Device): void {
  for (const buffers of preloads) {
    const { dtype, shape } = blueprint.buffers[buffers.to];
    // Not the padding, which in a caller's tensor is its neighbour.
    const bytes = (elementCount(shape.map(sizes.of)) * dtype.bits) / 8;
    const to = places.ofBuffer(buffers.to);
    const from = buffers.from === undefined ? undefined : places.ofBuffer(buffers.from);
    if (!from) device.fill(to.storage, to.offset, bytes, 0);
    else if (from.storage !== to.storage || from.offset !== to.offset)
      device.copy(to.storage, to.offset, from.storage, from.offset, bytes);
  }
}
