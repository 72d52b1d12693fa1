import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { device, f16, graphModel, Tensor } from "tilewright";
import { afterAll, expect, test, vi } from "vitest";
import { assertValues, sumOver, tensorOf } from "../cases/case.ts";

const cache = mkdtempSync(join(tmpdir(), "tilewright-"));
vi.stubEnv("TILEWRIGHT_CACHE", cache);
afterAll(() => {
  vi.unstubAllEnvs();
  rmSync(cache, { recursive: true });
});

const simulator = device("sim:sm_80");
const given = (i, j) => ((i + 2 * j) % 3) - 1;
const x = tensorOf(f16, [32, 32], given, simulator);
const stored = () => readdirSync(join(cache, "tuning-1")).map((file) => join(cache, "tuning-1", file));

async function threadsOf(options) {
  using model = graphModel("square", { x: { dtype: f16, shape: x.shape } }, ({ x }) => ({ y: x.matmul(x).add(1) }), {
    device: simulator,
    ...options,
  });
  assertValues((await model.run({ x })).y, (i, j) => 1 + sumOver(32, (k) => given(i, k) * given(k, j)));
  return (await model.report({ x })).kernels[0].threads;
}

test("a model's tuned tiles are stored, and a later load takes them unless they are none of the library's", async () => {
  const untuned = await threadsOf({});
  await threadsOf({ tune: true });
  const [path, ...others] = stored();
  expect(others).toEqual([]);
  const entry = JSON.parse(readFileSync(path, "utf8"));
  writeFileSync(path, JSON.stringify({ ...entry, configuration: { bm: 128, bn: 64 } }));
  expect([untuned, await threadsOf({}), await threadsOf({ tune: true })]).toEqual([128, 256, 256]);
  writeFileSync(path, JSON.stringify({ ...entry, configuration: { bm: 7, bn: 0 } }));
  expect(await threadsOf({})).toBe(untuned);
});

test("attention is tuned too, and what is no product is not", async () => {
  const before = stored().length;
  const define = ({ x }) => ({ y: x.matmul(x.transposed).softmax(1).matmul(x), z: x.softmax(0) });
  using model = graphModel("attend", { x: { dtype: f16, shape: x.shape } }, define, { device: simulator, tune: true });
  assertValues((await model.run({ x: Tensor.full(f16, x.shape, 0.5, simulator) })).y, () => 0.5);
  expect(stored().length).toBe(before + 1);
});

test("a product with split-K is tuned against the tilings without it", async () => {
  const [before, depth] = [stored().length, 12288];
  const long = tensorOf(f16, [16, depth], (i, k) => given(i, k) / 4, simulator);
  const inputs = { x: { dtype: f16, shape: long.shape } };
  const define = ({ x }) => ({ y: x.matmul(x.transposed) });
  using untuned = graphModel("gram", inputs, define, { device: simulator });
  expect((await untuned.report({ x: long })).kernels).toHaveLength(2);
  using model = graphModel("gram", inputs, define, { device: simulator, tune: true });
  const expected = (i, j) => sumOver(depth, (k) => given(i, k) * given(j, k)) / 16;
  assertValues((await model.run({ x: long })).y, expected, { rtol: 1e-3, atol: 0 });
  expect(stored().length).toBe(before + 1);
});
