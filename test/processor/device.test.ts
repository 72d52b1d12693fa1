/** What is particular to native code on the cpu: its functions, its threads, its faults, and runs that go on in the background. */
import { readdirSync } from "node:fs";
import { getPriority } from "node:os";
import { setImmediate } from "node:timers/promises";
import { CpuDevice, cpu } from "@backend/cpu";
import { B, blockKernel, f32, graphModel, i32, kernel, Refusal, reference, T, Tensor } from "tilewright";
import { afterEach, describe, expect, test, vi } from "vitest";

/** By its series, whose terms are all of one sign. */
function erf(x) {
  let sum = 0;
  for (let [n, term] = [0, x]; n < 200; n++, term *= (2 * x * x) / (2 * n + 1)) sum += term;
  return Math.abs(x) > 6 ? Math.sign(x) : (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

const ramp = (length, reach) => Array.from({ length }, (_, at) => ((2 * at) / (length - 1) - 1) * reach);

afterEach(() => vi.unstubAllEnvs());

describe.skipIf(!cpu.target.processor)("native code", () => {
  test.each([
    ["exp", Math.exp, 110],
    ["exp2", (x) => 2 ** x, 160],
    ["tanh", Math.tanh, 12],
    ["erf", erf, 5],
  ])("%s is within 3 units in the last place", (name, exact, reach) => {
    const given = [...ramp(20001, reach), ...ramp(1001, 1e-3), -0, 1e-40, 3e38, -3e38, Infinity, -Infinity, Number.NaN];
    const apply = kernel(name, { x: T.input(f32, ["N"]), y: T.output(f32, ["N"]) }, ({ x, y }, { N }) => {
      for (const [at] of T.grid([N.ceilDiv(512)])) y.tile([at], [512]).set(x.tile([at], [512]).load()[name]());
    });
    const x = Tensor.from(f32, [given.length], given, cpu);
    const found = apply({ x }).y.toArray();
    const isWrong = (value, at) => {
      const unit = 2 ** Math.max(Math.floor(Math.log2(Math.abs(exact(value)))) - 23, -149);
      return !Object.is(found[at], Math.fround(exact(value))) && !(Math.abs(found[at] - exact(value)) <= 3 * unit);
    };
    expect([...x.toArray().filter(isWrong)]).toEqual([]);
  });

  // `p` is a product, and so lies in memory that a later tile could take.
  test.each([
    ["beside its transpose", (p) => p.add(p.transposed).transposed, (p, i, j) => p(i, j) + p(j, i)],
    ["after arithmetic on it", (p) => p.mul(3).transposed.add(p), (p, i, j) => 3 * p(j, i) + p(i, j)],
    [
      "after a branch that changes a copy",
      (p, one) => {
        const copy = T.fragment(p);
        T.if(one.gt(0), () => copy.set(copy.mul(3)));
        return copy.add(p);
      },
      (p, i, j) => 4 * p(i, j),
    ],
    [
      "by a branch that transposes it",
      (p, one) => {
        const copy = T.fragment(p);
        T.if(one.gt(0), () => copy.set(copy.load().transposed));
        return copy.load();
      },
      (p, i, j) => p(j, i),
    ],
  ])("a tile is whole when it is read %s", (_, finish, expected) => {
    const parameters = { a: T.input(f32, [8, 8]), b: T.input(f32, [8, 8]), y: T.output(f32, [8, 8]) };
    const apply = kernel("reuse", parameters, ({ a, b, y }) => {
      for (const _ of T.grid([1])) y.set(finish(T.gemm(a.load(), b.load()), b.at(0, 0)));
    });
    const [a, b] = [(at) => at, (at) => Number(at % 9 === 0)].map((element) => Tensor.from(f32, [8, 8], element, cpu));
    const wanted = Array.from({ length: 64 }, (_, at) => expected((i, j) => 8 * i + j, at >> 3, at & 7));
    expect([...apply({ a, b }).y.toArray()]).toEqual(wanted);
  });

  test.each([
    [[-3, -1, -2], -3, -1],
    [[-0, 0, -0], -0, 0],
    [[-0, -0, -1], -1, -0],
    [[2, -Infinity, Infinity], -Infinity, Infinity],
    [[2, Number.NaN, -5], Number.NaN, Number.NaN],
  ])("the least and the greatest of a long row of %j", (values, least, greatest) => {
    const extremes = kernel("extremes", { x: T.input(f32, [99]), y: T.output(f32, [4]) }, ({ x, y }) => {
      for (const _ of T.grid([1]))
        for (const [at, row] of [x.load(), x.load().neg()].entries()) {
          y.at(2 * at).set(row.min(0).item());
          y.at(2 * at + 1).set(row.max(0).item());
        }
    });
    const x = Tensor.from(f32, [99], (at) => values[at % 3], cpu);
    expect([...extremes({ x }).y.toArray()]).toEqual([least, greatest, -greatest, -least]);
  });

  test("an output's memory serves a later run only once it is disposed", async () => {
    using model = graphModel("twice", { x: { dtype: f32, shape: ["N"] } }, ({ x }) => ({ y: x.add(x) }), {
      device: cpu,
    });
    const twice = async (value, length) => (await model.run({ x: Tensor.full(f32, [length], value, cpu) })).y;
    const [kept, dropped] = [await twice(1, 50000), await twice(2, 50000)];
    const { buffer } = dropped.storage;
    dropped.dispose();
    dropped.dispose();
    const later = [await twice(3, 50000), await twice(4, 50000)];
    expect(later.map(({ storage }) => storage.buffer === buffer)).toEqual([true, false]);
    expect([kept, ...later].map((y) => [...new Set(y.toArray())])).toEqual([[2], [6], [8]]);
  });

  test.each([1, 2, 7])("atomics lose nothing on %i threads", (threads) => {
    const device = new CpuDevice();
    device.threads = threads;
    const count = kernel("count", { whole: T.inout(i32, [1]), real: T.inout(f32, [1]) }, ({ whole, real }) => {
      for (const _ of T.grid([500000])) for (const total of [whole, real]) T.atomicAdd(total.at(0), 1);
    });
    const [whole, real] = [i32, f32].map((dtype) => Tensor.zeros(dtype, [1], device));
    count({ whole, real });
    expect([whole, real].map((total) => total.toArray()[0])).toEqual([500000, 500000]);
  });

  test.each([0, 1.5, 2000, "2"])("%j is no number of threads", (threads) => {
    expect(() => Object.assign(new CpuDevice(), { threads })).toThrow("a whole number from 1 to 1024");
  });

  test.each([
    ["one past the end", 1, 1],
    ["one before the start", -1, 1],
    ["far away", 2 ** 30, 1],
    ["by a long step", 0, 2 ** 26],
  ])("a pointer %s is refused with its line, as the reference does, and the device goes on", (_, shift, step) => {
    const parameters = { x: B.input(f32, [64]), y: B.output(f32, [64]), shift: B.scalar(i32), step: B.scalar(i32) };
    const copy = blockKernel("copy", parameters, ({ x, y, shift, step }) => {
      for (const [program] of B.grid([4])) {
        const at = B.arange(0, 16).add(program.mul(16));
        B.store(y.add(at), B.load(x.add(at.mul(step).add(shift))));
      }
    });
    const [own, expected] = [cpu, reference].map((device) => {
      try {
        return copy({ x: Tensor.full(f32, [64], 3, device), shift, step });
      } catch (error) {
        return error;
      }
    });
    expect(own).toBeInstanceOf(Refusal);
    expect([own.reason, own.location.line]).toEqual([expected.reason, expected.location.line]);
    expect(copy({ x: Tensor.full(f32, [64], 3, cpu), shift: 0, step: 1 }).y.toArray()[63]).toBe(3);
  });

  const side = 768;
  const cubing = (device = cpu) =>
    graphModel("cube", { x: { dtype: f32, shape: [side, side] } }, ({ x }) => ({ y: x.matmul(x).matmul(x) }), {
      device,
    });

  test("the event loop turns while a model runs", async () => {
    using model = cubing();
    const x = Tensor.full(f32, [side, side], 1, cpu);
    await model.run({ x });
    let [turns, isDone] = [0, false];
    const running = model.run({ x }).finally(() => (isDone = true));
    for (; !isDone; turns++) await setImmediate();
    expect([turns > 3, (await running).y.toArray()[5]]).toEqual([true, side ** 2]);
  });

  test("a niceness out of range is refused", () => {
    vi.stubEnv("TILEWRIGHT_NICE", "-1");
    expect(() => new CpuDevice().target).toThrow("TILEWRIGHT_NICE is a whole number from 0 to 19, not -1");
  });

  test.each([
    [5, ""],
    [3, "3"],
  ])("a model runs on threads that are %i steps nicer than the event loop's", async (steps, stated) => {
    vi.stubEnv("TILEWRIGHT_NICE", stated);
    const [own, device] = [getPriority(), new CpuDevice()];
    const before = readdirSync("/proc/self/task");
    device.threads = 3;
    using model = cubing(device);
    const { y } = await model.run({ x: Tensor.full(f32, [side, side], 1, device) });
    expect(y.toArray()[5]).toBe(side ** 2);
    const added = () => readdirSync("/proc/self/task").filter((thread) => !before.includes(thread));
    await expect
      .poll(() => added().map((thread) => getPriority(+thread)))
      .toEqual(Array(3).fill(Math.min(own + steps, 19)));
    expect(getPriority()).toBe(own);
  });

  test("runs that overlap take their inputs as they were at the call, whatever then becomes of those", async () => {
    using model = cubing();
    const x = Tensor.full(f32, [side, side], 1, cpu);
    await model.run({ x });
    const first = model.run({ x });
    x.set(Tensor.full(f32, [side, side], 2, cpu));
    const second = model.run({ x });
    x.dispose();
    expect((await Promise.all([first, second])).map(({ y }) => y.toArray().at(-1))).toEqual([side ** 2, 8 * side ** 2]);
  });
});
