import { type Device, elementCount } from "@core/runtime";
import type { Blueprint, Build, Launch } from "../plan/blueprint.ts";
import { type Arguments, argumentsAt, type Place } from "../plan/places.ts";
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

/** A launch's slots are what it reads, what it writes, any scratch, and its checks. */
function placeIn(places: Places, { reads, writes, checks }: Launch, hasScratch: boolean, slot: number): Place {
  if (slot < reads.length) return places.ofBuffer(reads[slot]);
  const rest = slot - reads.length - writes.length;
  if (rest < 0) return places.ofBuffer(writes[slot - reads.length]);
  if (hasScratch && rest === 0) return places.scratch as Place;
  return places.ofCheck(checks[hasScratch ? rest - 1 : rest]);
}

/** Gives the arguments of any launch. */
export function argumentsIn({ sizes, builds }: Fitting, places: Places): (launch: Launch) => Arguments {
  const byKernel = new Array<ReturnType<typeof argumentsAt> | undefined>(builds.length);
  return (launch) => {
    const build = builds[launch.kernel];
    const argumentsFor = byKernel[launch.kernel] ?? argumentsAt(build, sizes.of);
    byKernel[launch.kernel] = argumentsFor;
    return argumentsFor((slot) => placeIn(places, launch, build.scratch !== undefined, slot));
  };
}

/**
 * A function that queues these launches. Its first call makes each launch as soon as it has the arguments, and keeps none, since
 * many shapes never come again.
 */
export function queueOf(launches: readonly Launch[], fitting: Fitting, places: Places, device: Device): () => void {
  const kept: Arguments[] = [];
  let isKeeping = false;
  return () => {
    const argumentsOf = argumentsIn(fitting, places);
    for (let at = 0; at < launches.length; at++) {
      const launch = launches[at];
      const args = kept[at] ?? argumentsOf(launch);
      if (isKeeping) kept[at] = args;
      if (launch.preloads.length > 0) preload(launch, fitting, places, device);
      fitting.builds[launch.kernel].executable.launch(args);
    }
    isKeeping = true;
  };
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
