import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { print } from "@core/ir";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { cpu, device, f32, i32, kernel, T, Tensor, type Tuned, tunable } from "./index.ts";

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
    expect(family().kernelFor(x(600)).options).toMatchObject({ maxRegisters: 64, registerHandOver: false });
    expect((await family().tune(x(600), { force: true })).trials).toHaveLength(1);

    const tripling = tunable((options: { size?: number }) => scaleInPlace({ ...options, factor: 3 }), {
      size: [32],
      maxRegisters: [64],
      registerHandOver: [false],
    });
    const others = [
      family().kernelFor(x(1024)),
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

/** y = x + step. With `wide` it drops what is past the last multiple of 4, and takes `step` for 1 and x for contiguous. */
const increment = ({ wide = false, requires = false } = {}) =>
  kernel("increment", { x: T.input(f32, ["N"]), step: T.scalar(i32), y: T.output(f32, ["N"]) }, (given, { N }) => {
    const { x, step, y } = given;
    if (requires) T.require(N.rem(4).eq(0));
    const [size, added] = wide ? [4, x.stride(0)] : [1, step];
    for (const [i] of T.grid([N.div(size)])) y.tile([i], [size]).set(x.tile([i], [size]).add(added));
  });

describe("a winner serves only the calls for which it was checked", () => {
  const twos = (length: number, step = 1) => ({ x: Tensor.full(f32, [length], 2, cpu), step });
  const onlyWide = () => tunable(increment, { wide: [true] });
  const blocksOf = (made: ReturnType<typeof increment>) => print(made.program(cpu.target, { N: 16 }));

  test.each([
    ["size", () => twos(15), 3],
    ["scalar", () => twos(16, 5), 7],
    ["stride", () => ({ x: twos(32).x.slice(0, 0, 32, 2), step: 1 }), 3],
  ])("and not for another %s", async (_, other, sum) => {
    const { kernel: winner } = await onlyWide().tune(twos(16));
    for (const made of [winner, onlyWide().kernelFor(twos(16)), onlyWide().kernelFor(other())])
      expect(new Set(made(other()).y.toArray())).toEqual(new Set([sum]));
    await expect(onlyWide().tune(other())).rejects.toThrow("wrong: y[");
    expect(blocksOf(onlyWide().kernelFor(twos(16)))).toBe(blocksOf(increment({ wide: true })));
  });

  test("the winner is what runs where it was checked", async () => {
    const tuned = tunable(increment, { requires: [true] });
    const { kernel: winner } = await tuned.tune(twos(16));
    expect(winner.executable(twos(16))).not.toBe(tuned.untuned.executable(twos(16)));
    expect(winner.executable(twos(15))).toBe(tuned.untuned.executable(twos(15)));
  });

  test("where it fails, the search runs again", async () => {
    const family = tunable(increment, { requires: [true, false] });
    const { path = "" } = await family.tune(twos(16));
    writeFileSync(path, JSON.stringify({ version: 1, configuration: { requires: true }, milliseconds: 1 }));
    expect(outcomesOf(await family.tune(twos(15)))).toEqual(["false timed", "true refused"]);
  });

  test("and not once its own program has changed", async () => {
    const [before, after] = [false, true].map((requires) =>
      tunable(({ wide = false }: { wide?: boolean }) => increment({ wide, requires: wide && requires }), {
        wide: [true],
      }),
    );
    await before.tune(twos(16));
    expect(before.kernelFor(twos(16))).not.toBe(before.untuned);
    expect(after.kernelFor(twos(16))).toBe(after.untuned);
  });

  test("a record with no checks, as version 0.1.0 wrote it, saves the search", async () => {
    const name = "98f64258f95f6fa1077e6f1c2615a4dc7d92144356df061f2d9f62e11bb18f82.json";
    const record = {
      version: 1,
      kernel: "increment",
      card: "cpu",
      bucket: {
        N: 16,
      },
      configuration: {
        wide: true,
      },
      milliseconds: 0.07316899999932502,
    };
    mkdirSync(join(cache, "tuning-1"));
    writeFileSync(join(cache, "tuning-1", name), JSON.stringify(record));
    const family = onlyWide();
    expect(family.kernelFor(twos(16))).toBe(family.untuned);
    expect(await family.tune(twos(16))).toMatchObject({ trials: [], configuration: { wide: true } });
    expect(blocksOf(family.kernelFor(twos(16)))).toBe(blocksOf(increment({ wide: true })));
  });
});
