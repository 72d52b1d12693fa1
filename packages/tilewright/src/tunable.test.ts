import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { device, f32, kernel, T, Tensor, type Tuned, tunable } from "./index.ts";

let cache: string;
beforeEach(() => {
  cache = mkdtempSync(join(tmpdir(), "tilewright-"));
  vi.stubEnv("TILEWRIGHT_CACHE", cache);
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(cache, { recursive: true });
});

const scaleInPlace = ({ size = 64, factor = 2 } = {}) =>
  kernel("scale", { x: T.inout(f32, ["N"]) }, ({ x }, { N }) => {
    for (const [at] of T.grid([N.ceilDiv(size)])) x.tile([at], [size]).set(x.tile([at], [size]).mul(factor));
  });

/** With a `size` below its `step`, it leaves gaps. */
const copy = ({ size = 64, step = 64 } = {}) =>
  kernel("copy", { x: T.input(f32, ["N"]), y: T.output(f32, ["N"]) }, ({ x, y }, { N }) => {
    for (const [at] of T.grid([N.ceilDiv(step)]))
      T.copy(x.tileAt([at.mul(step)], [size]), y.tileAt([at.mul(step)], [size]));
  });

const outcomesOf = ({ trials }: Pick<Tuned<never>, "trials">): string[] =>
  trials.map(({ configuration, outcome }) => `${Object.values(configuration)} ${outcome}`).sort();

describe.each(["cpu", "sim:sm_80", "sim:sm_90a"])("on %s", (name) => {
  const threes = (length: number): Tensor<typeof f32> => Tensor.full(f32, [length], 3, device(name));

  test("a candidate that leaves gaps is wrong, even if the caller's output holds the answer already", async () => {
    const tuned = await tunable(copy, { size: [-1, 32, 64] }).tune({ x: threes(100), y: threes(100) }, { runs: 1 });
    expect(outcomesOf(tuned)).toEqual(["-1 refused", "32 wrong", "64 timed"]);
    expect(tuned.configuration).toEqual({ size: 64 });
  });
});

describe("results", () => {
  const x = (length: number, name = "cpu") => ({ x: Tensor.full(f32, [length], 3, device(name)) });
  const family = () => tunable(scaleInPlace, { size: [32], maxRegisters: [64], registerHandOver: [false] });

  test("are found again for the same device, bucket, kernel and space", async () => {
    const first = await family().tune(x(1000));
    const again = await family().tune(x(600));
    expect([again.trials, again.configuration, again.path]).toEqual([[], first.configuration, first.path]);
    expect(family().kernelFor(x(1024)).options).toMatchObject({ maxRegisters: 64, registerHandOver: false });
    expect((await family().tune(x(600), { force: true })).trials).toHaveLength(1);

    const tripling = tunable((options: { size?: number }) => scaleInPlace({ ...options, factor: 3 }), {
      size: [32],
      maxRegisters: [64],
      registerHandOver: [false],
    });
    const others = [
      family().kernelFor(x(1025)),
      family().kernelFor(x(1000, "sim:sm_80")),
      tripling.kernelFor(x(1000)),
      tunable(scaleInPlace, { maxRegisters: [64] }).kernelFor(x(1000)),
    ];
    expect(others.map(({ options }) => options.maxRegisters)).toEqual(others.map(() => undefined));
  });

  test("are refused where no candidate is right, with the reasons", async () => {
    await expect(tunable(scaleInPlace, { factor: [3, 4] }).tune(x(8))).rejects.toThrow(
      /none of the 2 candidates of scale can be used\n.*wrong: x\[0\] is 9, not 6/,
    );
  });

  test("are refused where the default itself disagrees with the reference", async () => {
    const misdescribed = family().withOptions({ examples: [{ N: 4 }], reference: ({ x }) => ({ x: x.values }) });
    await expect(misdescribed.tune(x(8))).rejects.toThrow("scale is wrong before any tuning");
  });
});
