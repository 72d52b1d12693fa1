/** What commit 62d5e78 stored of models, as it lies in `released/`. Never write those files again. */
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sourceFromText } from "@frontend/graph";
import { cpu, device, f32, graphModel, i64, Tensor } from "tilewright";
import { expect, onTestFinished, test, vi } from "vitest";
import { modelOf } from "../../packages/tilewright/src/models.ts";

const released = join(import.meta.dirname, "released");

test("graph text of version 1 runs", async () => {
  const source = sourceFromText(readFileSync(join(released, "gather.graph"), "utf8"), "gather.graph");
  using model = modelOf(source, { device: cpu });
  const { y } = await model.run({ ids: Tensor.from(i64, [2], [-1, 1], cpu) });
  expect([...y.toArray()]).toEqual([7, 8, 3, 4]);
});

test("a model's tuning records of version 1 still serve its products, which now check their results", async () => {
  const cache = mkdtempSync(join(tmpdir(), "tilewright-"));
  vi.stubEnv("TILEWRIGHT_CACHE", cache);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(cache, { recursive: true });
  });
  cpSync(released, cache, { recursive: true });
  const simulator = device("sim:sm_80");
  const time = vi.spyOn(simulator, "time");
  const options = { device: simulator, fp16: true, tune: true };
  using model = graphModel(
    "cube",
    { x: { dtype: f32, shape: [32, 32] } },
    ({ x }) => ({ y: x.matmul(x).matmul(x) }),
    options,
  );
  const { y } = await model.run({ x: Tensor.full(f32, [32, 32], 1, simulator) });
  expect(y.toArray()[0]).toBe(1024);
  expect(time).not.toHaveBeenCalled();
  expect(readdirSync(join(cache, "tuning-1"))).toHaveLength(2);
});
