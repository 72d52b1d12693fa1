/** Prints and assertions. Lines of one grid point come in order, and points in any. */
import assert from "node:assert/strict";
import {
  B,
  bf16,
  blockKernel,
  type Device,
  f8e4m3,
  f16,
  f32,
  f64,
  i8,
  i32,
  i64,
  kernel,
  Refusal,
  T,
  Tensor,
  u64,
} from "tilewright";
import { assertValues, type Case, tensorOf, withClusters } from "./case.ts";

/** The lines that `work` prints, with those of each grid point together, and then its warnings. */
export function printedBy(device: Device, work: () => void): string[] {
  const { log, warn } = console;
  const printed: string[] = [];
  console.log = console.warn = (text: string) => printed.push(text);
  try {
    work();
    device.synchronize();
  } finally {
    Object.assign(console, { log, warn });
  }
  const pointOf = (text: string): string => /^\([^)]*\)/.exec(text)?.[0] ?? "~";
  return printed
    .sort((a, b) => +(pointOf(a) > pointOf(b)) - +(pointOf(a) < pointOf(b)))
    .flatMap((text) => text.split("\n"));
}

function failureOf(device: Device, work: () => void): Refusal {
  try {
    work();
    device.synchronize();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
  return assert.fail("no assertion failed");
}

const count = (length: number): number[] => [...Array(length).keys()];

export const checkedMatmul = kernel(
  "checked",
  { a: T.input(f16, ["M", "K"]), b: T.input(f16, ["K", 64]), c: T.output(f32, ["M", 64]) },
  ({ a, b, c }, { M, K }) => {
    for (const [m] of T.grid([M.ceilDiv(64)], { persistent: true })) {
      const sum = T.fragment(f32, [64, 64], 0);
      for (const k of T.pipelined(K.ceilDiv(32), { stages: 3 })) {
        sum.set(T.gemm(a.tile([m, k], [64, 32]), b.tile([k, 0], [32, 64]), { add: sum }));
        T.assert(sum.lt(1000), 'a sum is "too large": 100%');
        T.if(m.eq(2), () => T.print("step", k));
      }
      T.copy(sum, c.tile([m, 0], [64, 64]));
    }
  },
);

export const messageCases: readonly Case[] = [
  {
    name: "scalars of every kind are printed once a point, and a label stays text",
    run(device) {
      const label = '100% "%d" \\ */ é\nnext:';
      const show = kernel("show", { x: T.scalar(f32) }, ({ x }) => {
        for (const [i, j] of T.grid([2, 1])) {
          T.print(label, i.add(j), x, x.to(f16), x.to(bf16), x.to(f8e4m3), x.to(f64), x.gt(i));
          T.print(
            "edges",
            T.constant(u64, 2n ** 64n - 1n),
            T.constant(i64, -(2n ** 63n)),
            T.constant(i8, -3),
            x.mul(-0),
            x.div(0),
          );
          T.print("done");
        }
      });
      assert.deepEqual(
        printedBy(device, () => show({ x: 0.1 }, device)),
        count(2).flatMap((i) => [
          `(${i}, 0) 100% "%d" \\ */ é`,
          `next: ${i} 0.1 0.1 0.1 0.1 0.10000000149011612 ${i === 0}`,
          `(${i}, 0) edges 18446744073709551615 -9223372036854775808 -3 -0 Infinity`,
          `(${i}, 0) done`,
        ]),
      );
    },
  },
  {
    name: "a tile prints each element once, though it is padded or held by many threads",
    run(device) {
      const show = kernel("show", { x: T.input(i32, [3, 11]) }, ({ x }) => {
        for (const [point] of T.grid([1])) {
          T.print("x", x, x.sum(1), point);
          T.print("most", x.max(1));
        }
      });
      assert.deepEqual(
        printedBy(device, () => show({ x: tensorOf(i32, [3, 11], (i, j) => 100 * i - j, device) })),
        [
          ...count(3).flatMap((i) => count(11).map((j) => `(0) [${i}, ${j}] x ${100 * i - j} ${1100 * i - 55} 0`)),
          ...count(3).map((i) => `(0) [${i}, 0] most ${100 * i}`),
        ],
      );
    },
  },
  {
    name: "a pipelined product asserts and prints, and runs again after a failure",
    run(device) {
      const b = Tensor.full(f16, [160, 64], 1, device);
      const run = (odd: number) =>
        checkedMatmul({ a: tensorOf(f16, [192, 160], (i, k) => (i === 70 && k === 40 ? odd : 1), device), b });
      printedBy(device, () => {
        const { reason, notes, message } = failureOf(device, () => run(2000));
        assert.equal(reason, 'assertion failed: a sum is "too large": 100%');
        assert.deepEqual(notes, ["at grid point (1), first for element [6, 0]"]);
        assert.match(message, /--> \S+:\d+:\d+/);
      });
      assert.deepEqual(
        printedBy(device, () => assertValues(run(1).c, () => 160)),
        count(5).map((k) => `(2) step ${k}`),
      );
    },
  },
  {
    name: "a failed assertion guards a pointer, a store, a print and an endless loop",
    run(device) {
      const parameters = { x: B.input(i32, [4]), at: B.input(i32, [1]), y: B.output(i32, [64], { zeroed: true }) };
      const follow = blockKernel("follow", parameters, ({ x, at, y }) => {
        for (const _ of B.grid([1])) {
          const place = B.load(at);
          B.store(y, 7);
          B.assert(place.lt(4), "it lies inside");
          const left = B.variable(place);
          for (const _ of B.while(() => left.ne(0))) left.set(left.mod(4).eq(left).select(left.sub(1), left));
          B.print("reached");
          B.store(y.add(B.iota([63])).add(1), B.load(x.add(place)));
        }
      });
      const [x, y] = [tensorOf(i32, [4], (at) => 10 + at, device), Tensor.zeros(i32, [64], device)];
      const run = (place: number) => follow({ x, y, at: Tensor.full(i32, [1], place, device) });
      const printed = printedBy(device, () =>
        assert.match(failureOf(device, () => run(2 ** 30)).reason, /lies inside/),
      );
      assert.deepEqual(printed, []);
      assertValues(y, (at) => (at === 0 ? 7 : 0));
      assert.deepEqual(
        printedBy(device, () => run(2)),
        ["(0) reached"],
      );
      assertValues(y, (at) => (at === 0 ? 7 : 12));
    },
  },
  {
    name: "a block that waits for one whose assertion failed stops too",
    run(device) {
      const chain = kernel("chain", { flag: T.inout(i32, [1]), y: T.inout(i32, [2]) }, ({ flag, y }) => {
        for (const [block] of T.grid([2])) {
          for (const _ of T.while(() => T.atomicAdd(flag.at(0), 0, { order: "acquire" }).lt(block)));
          T.assert(y.at(block).eq(0), "it starts as zero");
          y.at(block).set(1);
          T.atomicAdd(flag.at(0), 1, { order: "release" });
        }
      });
      const y = Tensor.from(i32, [2], [5, 0], device);
      assert.match(failureOf(device, () => chain({ flag: Tensor.zeros(i32, [1], device), y })).reason, /as zero/);
      assertValues(y, (at) => [5, 0][at]);
    },
  },
  {
    name: "each role prints for itself",
    run(device) {
      const talk = blockKernel("talk", {}, () => {
        for (const _ of B.grid([1])) {
          const turn = B.barriers(1);
          B.role({ warps: 2 }, () => {
            B.print("first", B.iota([2]));
            turn.at(0).arrive();
          });
          B.role({ warps: 4 }, () => {
            turn.at(0).wait(0);
            B.print("second");
          });
        }
      });
      return withClusters(device, () =>
        assert.deepEqual(
          printedBy(device, () => talk({}, device)),
          ["(0) [0] first 0", "(0) [1] first 1", "(0) second"],
        ),
      );
    },
  },
  {
    name: "padding fails no assertion, and reading a result reports one that failed",
    run(device) {
      const check = blockKernel(
        "check",
        { x: B.input(i32, [11]), n: B.scalar(i32), y: B.output(i32, [11]) },
        ({ x, n, y }) => {
          for (const _ of B.grid([3])) {
            const at = B.iota([11]);
            const values = B.load(x.add(at));
            B.assert(values.gt(0).and(at.lt(11)), "x is positive");
            B.assert(B.programId(0).ne(n));
            B.store(y.add(at), values);
          }
        },
      );
      const x = tensorOf(i32, [11], (at) => at + 1, device);
      assertValues(check({ x, n: 3 }).y, (at) => at + 1);
      assert.throws(() => check({ x, n: 2 }).y.toArray(), {
        reason: "assertion failed: the condition is false",
        notes: ["at grid point (2)"],
      });
    },
  },
];
