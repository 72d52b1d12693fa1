import { f32 } from "@core/ir";
import { type Device, HostDevice, Tensor } from "@core/runtime";
import { kernel, T } from "@frontend/tile-dsl";

/** Many times any card's L2 cache, and long enough to read that the host has queued the next run by the end. */
export const flushBytes = 2 ** 30;

const width = 8192;

const sumRows = kernel(
  "flush",
  { x: T.input(f32, ["M", width]), sums: T.output(f32, ["M", 1]) },
  ({ x, sums }, { M }) => {
    for (const [m] of T.grid([M], { warps: 8 })) T.copy(x.tile([m, 0], [1, width]).sum(1), sums.tile([m, 0], [1, 1]));
  },
);

/** Makes the `flush` of `TimingOptions`: it fills the cache with clean lines, by reading a large buffer. */
export function cacheFlusher(device: Device, bytes: number = flushBytes): () => void {
  const rows = bytes / (4 * width);
  const args = { x: Tensor.zeros(f32, [rows, width], device), sums: Tensor.empty(f32, [rows, 1], device) };
  return () => sumRows(args);
}

/** Only a card's times depend on what an earlier run left in its cache. */
export const flushFor = (device: Device): (() => void) | undefined =>
  device instanceof HostDevice ? undefined : cacheFlusher(device);
