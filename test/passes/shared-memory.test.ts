/** place-shared, choose-depths and insert-barriers: where buffers lie, and what keeps their users apart. */
import { schedule, thread } from "@dialect/gpu-layout";
import { f32, T } from "tilewright";
import { describe, expect, test } from "vitest";
import { hopper, lowered, outline, type Scope, square } from "./lowered.ts";

const bytesOf = (body: (scope: Scope) => void) => lowered("schedule", body).findAll(thread.Launch)[0].sharedBytes;
const tileBytes = 64 * 64 * 4;

describe("two buffers", () => {
  const inTurn = ({ fixed, out }: Scope) => {
    for (const at of [0, 1]) T.copy(T.shared(fixed.tile([at, 0], square)), out.tile([at, 0], square));
  };

  test("take the same bytes one after the other, with a barrier between", () => {
    expect(bytesOf(inTurn)).toBe(tileBytes);
    expect(outline(lowered("schedule", inTurn), /copy|load|barrier/)).toBe(
      "start_copy await_copy(0) barrier load barrier start_copy await_copy(0) barrier load",
    );
  });

  test("do not where the loop's next iteration reads the first again", () => {
    const looped = ({ fixed, out, n }: Scope) => {
      const kept = T.shared(fixed.tile([0, 0], square));
      for (const k of T.serial(n)) {
        T.copy(kept, out.tile([k, 0], square));
        T.copy(T.shared(fixed.tile([1, 0], square)), out.tile([k, 1], square));
      }
    };
    expect(bytesOf(looped)).toBe(2 * tileBytes);
  });
});

const summing =
  (rows: number, stages?: number) =>
  ({ fixed, out, n }: Scope) => {
    const sum = T.fragment(f32, [rows, 64], 0);
    for (const k of T.pipelined(n, { stages })) sum.set(sum.add(T.shared(fixed.tile([k, 0], [rows, 64]))));
    T.copy(sum, out.tile([0, 0], [rows, 64]));
  };

describe("a pipeline's depth", () => {
  test.each([
    ["is as stated", summing(64, 3), 3],
    ["is the most that fits", summing(192), 3],
    ["stops at 8", summing(16), 8],
  ])("%s", (_, body, depth) => {
    expect(lowered("schedule", body).findAll(schedule.Channel)).toMatchObject([{ depth }]);
  });

  test("is refused at its loop, with the number that would fit", () => {
    expect(() => lowered("schedule", summing(256, 4), hopper)).toThrow(
      /needs 256.1 KiB of shared memory, and sm_90a has 227 KiB.*T\.pipelined.*64 KiB a stage; 3 stages would fit/s,
    );
  });
});

test("a buffer that is too large is refused at its line", () => {
  const body = ({ fixed, out }: Scope) => T.copy(T.shared(fixed), out.tile([0, 0], [256, 256]));
  expect(() => lowered("schedule", body)).toThrow(
    /needs 256 KiB of shared memory, and sm_80 has 163 KiB.*T\.shared\(fixed\).*try smaller tiles/s,
  );
});

describe("barriers", () => {
  const steps = (body: (scope: Scope) => void) => outline(lowered("schedule", body), /load|store|barrier/);

  test("none where each thread updates its own elements in place", () => {
    const doubled = ({ out }: Scope) => out.tile([0, 0], square).set(out.tile([0, 0], square).mul(2));
    expect(steps(doubled)).toBe("load store");
  });

  test("one where the elements move", () => {
    const shifted = ({ out }: Scope) => out.tileAt([1, 0], square).set(out.tile([0, 0], square));
    expect(steps(shifted)).toBe("load barrier store");
  });

  test.each([
    [64, "for { store }"],
    [32, "for { barrier store }"],
  ])("a store that moves on by %i of its 64 rows is %s", (step, expected) => {
    const sliding = ({ out }: Scope) => {
      for (const row of T.serial(256, { step })) out.tileAt([row, 0], square).set(row);
    };
    expect(steps(sliding)).toBe(expected);
  });

  test("a fence too, where wgmma reads what threads wrote", () => {
    const body = ({ x, out }: Scope) => {
      const operand = T.shared(x.tile([0, 0], square).neg());
      T.copy(T.gemm(operand, operand), out.tile([0, 0], square));
    };
    expect(outline(lowered("schedule", body, hopper), /^(store|fence|barrier|start_dot)$/)).toMatch(
      /^store fence barrier start_dot/,
    );
  });

  test("one before a result is staged where a factor lay", () => {
    const body = ({ x, out }: Scope) => {
      const operand = T.shared(x.tile([0, 0], [64, 128]));
      T.copy(T.gemm(operand, operand.transposed), out.tile([0, 0], square));
    };
    const [once, looping] = [false, true].map((persistent) => lowered("schedule", body, { ...hopper, persistent }));
    expect(outline(once, /^(await|barrier|bulk_store)$/)).toBe("barrier await(0) barrier bulk_store");
    expect([once, looping].map((program) => program.findAll(thread.Launch)[0].sharedBytes)).toEqual([16384, 32768]);
  });
});

test("a thread's own elements need a barrier only where a matrix load has other lanes fetch them", () => {
  const roundTrip =
    (shape: readonly number[]) =>
    ({ fixed, out }: Scope) =>
      T.copy(T.shared(fixed.tile([0, 0], shape).add(1)).add(1), out.tile([0, 0], shape));
  const between = (shape: readonly number[]) =>
    /store (barrier )?load/.exec(
      outline(lowered("schedule", roundTrip(shape), { warps: 1 }), /store|load|barrier/),
    )?.[0];
  expect([between([1, 32]), between([16, 64])]).toEqual(["store barrier load", "store load"]);
});
