import { f16, f32, i32, i64 } from "@core/ir";
import { Tensor } from "@core/runtime";
import { describe, expect, test } from "vitest";
import { simulatorDevice } from "./device.ts";
import { launch, noInstructions, plainTarget, range, type Shape, when } from "./kernel.fixture.ts";

describe.each([32, 64])("with waves of %i", (size) => {
  const device = simulatorDevice(plainTarget(size), noInstructions);

  /** What each lane of the body's last warp has in `%result`. */
  function results(body: string, shape?: Shape): unknown[] {
    const out = Tensor.empty(i32, [size], device);
    const store = when(`(warp == ${(shape?.warps ?? 1) - 1})`, "thread.store_global %out, %lane, %result");
    launch(device, { out }, `${body}\n${store}`, shape);
    return [...out.toArray()];
  }
  const perLane = (value: (lane: number) => number): number[] => range(size).map(value);

  test("a divergent branch gives each lane its own side's value", () => {
    const body = `
      %result = flow.if (lane % 3 == 0) : i32 do {
        flow.yield [(lane * 10)]
      } do {
        flow.yield [(-1)]
      }`;
    expect(results(body)).toEqual(perLane((lane) => (lane % 3 === 0 ? lane * 10 : -1)));
  });

  test("a loop may swap what it carries, and a uniform value may come to vary", () => {
    const body = `
      %a, %b = flow.for (0), (3), (1), [(7), %lane] : i32, i32 do (%i: i32, %p: i32, %q: i32) {
        flow.yield [%q, %p]
      }
      %result = arith.sub (a * 100), %b : i32`;
    expect(results(body)).toEqual(perLane((lane) => lane * 100 - 7));
  });

  test("a shuffle exchanges with the lane that differs by the mask", () => {
    const body = `%result = thread.shuffle %lane {mask = ${size / 2}} : i32`;
    expect(results(body)).toEqual(perLane((lane) => lane ^ (size / 2)));
  });

  test("a barrier lets one warp read what another wrote", () => {
    const body = `
      thread.store_shared (warp * ${size} + lane * 4), (warp * 100 + lane)
      thread.barrier {id = 0, warps = 2}
      %result = thread.load_shared (warp ^ 1 * ${size} + lane * 4) : i32`;
    expect(results(body, { warps: 2 })).toEqual(perLane((lane) => lane));
  });

  test("vectors are loaded, filled where masked, cast, picked and stored", () => {
    const x = Tensor.from(f16, [8], (at) => at + 0.5, device);
    const out = Tensor.empty(f32, [size, 2], device);
    const body = `
      %four = thread.load_global %x, (lane * 4), (lane < 2) {fill = -Infinity} : vector<4xf16>
      %wide = arith.cast %four {to = f32} : vector<4xf32>
      %two = thread.pick [%wide, %wide] {indices = [7, 0]} : vector<2xf32>
      thread.store_global %out, (lane * 2), %two`;
    launch(device, { x, out }, body);
    expect([...out.toArray()].slice(0, 6)).toEqual([3.5, 0.5, 7.5, 4.5, -Infinity, -Infinity]);
  });

  test("offsets and values may have 64 bits", () => {
    const out = Tensor.empty(i64, [size], device);
    const body = `
      %at = arith.cast %lane {to = i64} : i64
      %big = arith.constant {value = 1099511627776n} : i64
      %value = arith.mul %at, %big : i64
      %moved = thread.pick [%big, %value] {indices = [1]} : i64
      thread.store_global %out, %at, %moved`;
    launch(device, { out }, body);
    expect([...out.toArray()]).toEqual(range(size).map((lane) => BigInt(lane) << 40n));
  });
});

const device = simulatorDevice(plainTarget(32), noInstructions);

test("fresh shared memory holds NaN", () => {
  const out = Tensor.zeros(f32, [1], device);
  launch(device, { out }, "%x = thread.load_shared (0) : f32\nthread.store_global %out, (0), %x");
  expect([...out.toArray()]).toEqual([Number.NaN]);
});

test.each([
  [{ blocks: 5 }, [5, 5, 5, 5, 5, 0]],
  [{ blocks: 5, persistent: true }, [2, 2, 0, 0, 0, 0]],
  [{ blocks: 6, persistent: true, cluster: 2 }, [4, 4, 4, 4, 0, 0]],
])("a launch of %j gets these blocks", (shape, expected) => {
  const out = Tensor.zeros(i32, [6], device);
  launch(device, { out }, "thread.store_global %out, %block, %blocks", shape);
  expect([...out.toArray()]).toEqual(expected);
});

test("the seed decides which warp runs last", () => {
  const last = range(16).map((seed) => {
    const seeded = simulatorDevice(plainTarget(32), noInstructions, { seed });
    const out = Tensor.empty(i32, [1], seeded);
    launch(seeded, { out }, "thread.store_global %out, (0), %warp", { warps: 2 });
    return out.toArray()[0];
  });
  expect(new Set(last)).toEqual(new Set([0, 1]));
});

test.each([
  ["%v = thread.load_global %x, %lane : f32", /out of bounds: 4 bytes at 32 are outside x.*kernel.ts:1:1.*lane 8/s],
  ["%v = thread.load_global %x, (-1) : f32", /out of bounds: 4 bytes at -4/],
  ["%v = thread.load_global %x, (1) : vector<2xf32>", /misaligned: the access at byte 4 of x is not aligned to 8/],
  ["thread.store_shared (1024), %lane", /out of bounds: .* shared memory, which has bytes 0 to 1023/],
  [when("(lane < 4)", "thread.barrier {id = 0, warps = 2}"), /divergence: only 4 of a warp's 32 lanes/],
  [when("(warp == 1)", "thread.barrier {id = 3, warps = 2}"), /deadlock.*warp 1 waits at barrier 3, where 1 of 2/s],
  ["flow.for (0), %lane, (1) do (%i: i32) {\nflow.yield\n}", /divergence: a warp's lanes differ on a loop's bounds/],
])("%s is a fault", (body, message) => {
  expect(() => launch(device, { x: Tensor.zeros(f32, [8], device) }, body, { warps: 2 })).toThrow(message);
});

test("a block that the target cannot hold is refused", () => {
  expect(() => launch(device, {}, "", { sharedBytes: 65537 })).toThrow(/65537 bytes of shared memory/);
});
