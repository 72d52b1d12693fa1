/** Tiles are cut to a core's caches, whose sizes are often no powers of two. */
import { CpuDevice, cpu } from "@backend/cpu";
import { test, vi } from "vitest";
import { layerIn } from "../graphs/recurrent.ts";

test.skipIf(!cpu.target.processor).each([
  [24, 1024],
  [48, 1280],
  [80, 3072],
])("a wide recurrent layer is right with caches of %i and %i KiB", async (near, far) => {
  const device = new CpuDevice();
  const processor = { ...device.target.processor, nearBytes: near * 1024, farBytes: far * 1024 };
  vi.spyOn(device, "target", "get").mockReturnValue({ ...device.target, processor });
  await layerIn({}, { cell: "RNN", units: 1100, batch: 1, steps: 2 }).run(device);
});
