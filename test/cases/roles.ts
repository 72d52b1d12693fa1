/** Schedules that the author states. A target without roles must refuse them by name. */
import assert from "node:assert/strict";
import { B, blockKernel, f16, f32, i32 } from "tilewright";
import { specialisedMatmul } from "../../examples/block/specialised-matmul.ts";
import { assertValues, type Case, sumOver, tensorOf, withClusters } from "./case.ts";

const aAt = (i: number, k: number): number => ((i * 7 + k * 3) % 11) - 5;
const bAt = (j: number, k: number): number => ((j * 5 + k) % 7) - 3;

const onHopper = (name: string, run: Case["run"]): Case => ({
  name,
  run(device) {
    const skip = withClusters(device, () => run(device));
    assert.equal(skip !== undefined, device.target.largestCluster === 1);
    return skip;
  },
});

const factors = { a: B.input(f16, ["M", "K"]), b: B.input(f16, ["N", "K"]), c: B.output(f32, ["M", "N"]) };

/** Two groups of warps each multiply half of the rows, and both must be done with a stage before it is filled again. */
const halves = blockKernel("halves", factors, ({ a, b, c }, { K }) => {
  for (const _ of B.grid([1])) {
    const [left, right] = [B.shared(f16, [3, 128, 32]), B.shared(f16, [3, 64, 32])];
    const [full, empty] = [B.barriers(3), B.barriers(3, { arrivals: 2 })];
    B.role({ warps: 1 }, () => {
      for (const k of B.serial(K.ceilDiv(32))) {
        empty.at(k).wait(k.div(3).sub(1));
        full.at(k).copy(B.descriptor(a, [128, 32]).at([0, k.mul(32)]), left.at(k.rem(3)));
        full.at(k).copy(B.descriptor(b, [64, 32]).at([0, k.mul(32)]), right.at(k.rem(3)));
        full.at(k).arrive();
      }
    });
    for (const half of [0, 1]) {
      B.role({ warps: 4 }, () => {
        const sum = B.variable(f32, [64, 64]);
        for (const k of B.serial(K.ceilDiv(32))) {
          full.at(k).wait(k.div(3));
          sum.set(B.dot(left.at(k.rem(3)).tile([half, 0], [64, 32]), right.at(k.rem(3)).transposed, { add: sum }));
          empty.at(k).arrive();
        }
        B.descriptor(c, [64, 64]).store([64 * half, 0], sum);
      });
    }
  }
});

/** No roles: the warps that multiply also start the next stage's copies. */
const doubleBuffered = blockKernel("double_buffered", factors, ({ a, b, c }, { K }) => {
  for (const _ of B.grid([1], { warps: 8 })) {
    const [left, right, full] = [B.shared(f16, [2, 128, 32]), B.shared(f16, [2, 64, 32]), B.barriers(2)];
    const steps = K.ceilDiv(32);
    const fetch = (k: typeof steps): void =>
      B.if(k.lt(steps), () => {
        full.at(k).copy(B.descriptor(a, [128, 32]).at([0, k.mul(32)]), left.at(k.rem(2)));
        full.at(k).copy(B.descriptor(b, [64, 32]).at([0, k.mul(32)]), right.at(k.rem(2)));
        full.at(k).arrive();
      });
    const sum = B.variable(f32, [128, 64]);
    fetch(steps.mul(0));
    for (const k of B.serial(steps)) {
      full.at(k).wait(k.div(2));
      sum.set(B.startDot(left.at(k.rem(2)), right.at(k.rem(2)).transposed, { add: sum }));
      B.awaitDots(1);
      fetch(k.add(1));
    }
    B.descriptor(c, [128, 64]).store([0, 0], sum);
  }
});

const rows = { x: B.input(i32, [6, 96]), sums: B.output(i32, [6, 1]), total: B.output(i32, [96]) };

/** Three roles of unlike sizes, with a reduction in two of them and a pipelined loop in the third. */
const relay = blockKernel("relay", rows, ({ x, sums, total }) => {
  for (const _ of B.grid([1])) {
    const [slot, full, empty] = [B.shared(i32, [96]), B.barriers(1), B.barriers(1)];
    B.role({ warps: 3 }, () => {
      for (const i of B.serial(6)) {
        const row = B.descriptor(x, [96]).load([i, 0]);
        empty.at(0).wait(i.sub(1));
        slot.set(row.sub(row.max(0)));
        full.at(0).arrive();
      }
    });
    B.role({ warps: 2 }, () => {
      for (const i of B.serial(6)) {
        full.at(0).wait(i);
        B.descriptor(sums, [1]).store([i, 0], slot.sum(0));
        empty.at(0).arrive();
      }
    });
    B.role({ warps: 1 }, () => {
      const sum = B.variable(i32, [96]);
      for (const i of B.range(6, { stages: 3 })) sum.set(sum.add(B.descriptor(x, [96]).load([i, 0])));
      B.descriptor(total, [96]).store([0], sum);
    });
  }
});

/** The second product's sum is never read, but the author has counted it. */
const unread = blockKernel("unread", factors, ({ a, b, c }, { K }) => {
  for (const _ of B.grid([1], { warps: 8 })) {
    const [left, right, full] = [B.shared(f16, [128, 32]), B.shared(f16, [64, 32]), B.barriers(1).at(0)];
    const [sum, spare, other] = [B.variable(f32, [128, 64]), B.variable(f32, [128, 64]), B.shared(f16, [128, 32])];
    other.set(0);
    for (const k of B.serial(K.ceilDiv(32))) {
      full.copy(B.descriptor(a, [128, 32]).at([0, k.mul(32)]), left);
      full.copy(B.descriptor(b, [64, 32]).at([0, k.mul(32)]), right);
      full.arrive();
      full.wait(k);
      sum.set(B.startDot(left, right.transposed, { add: sum }));
      spare.set(B.startDot(other, other.tile([0, 0], [64, 32]).transposed, { add: spare }));
      B.awaitDots(1);
    }
    B.descriptor(c, [128, 64]).store([0, 0], sum);
  }
});

const rereading = blockKernel(
  "rereading",
  { x: B.inout(f32, [16, 64]), out: B.output(f32, [16, 64]) },
  ({ x, out }) => {
    for (const _ of B.grid([1])) {
      const [whole, buffer, full] = [B.descriptor(x, [16, 64]), B.shared(f32, [16, 64]), B.barriers(1).at(0)];
      whole.store([0, 0], whole.load([0, 0]).add(5));
      full.copy(whole.at([0, 0]), buffer);
      full.arrive();
      full.wait(0);
      B.descriptor(out, [16, 64]).store([0, 0], buffer);
    }
  },
);

const polling = blockKernel("polling", { flag: B.inout(i32, [1]), out: B.output(i32, [1]) }, ({ flag, out }) => {
  for (const _ of B.grid([1])) {
    B.role({ warps: 1 }, () => {
      const seen = B.variable(i32, []);
      for (const _ of B.while(() => seen.eq(0))) seen.set(B.atomicAdd(flag, 0, { order: "acquire" }));
      B.store(out, seen);
    });
    B.role({ warps: 1 }, () => void B.atomicAdd(flag, 7, { order: "release" }));
  }
});

const productCases = Object.entries({
  "two roles share each stage": halves,
  "one team copies ahead of itself": doubleBuffered,
  "a started product is never read": unread,
}).flatMap(([name, product]) =>
  [224, 8, 101].map((K) =>
    onHopper(`${name}, over ${K} steps`, (device) => {
      const { c } = product({ a: tensorOf(f16, [120, K], aAt, device), b: tensorOf(f16, [56, K], bAt, device) });
      assertValues(c, (i, j) => sumOver(K, (k) => aAt(i, k) * bAt(j, k)));
    }),
  ),
);

export const roleCases: readonly Case[] = [
  {
    name: "a buffer keeps the layout that is stated for it, and a product reads it",
    run(device) {
      const steps = [1, 2, 4, 8, 16, 32];
      const offsets = [...steps.map((step) => `[${step}, 0]`), ...steps.map((step) => `[${step & 24}, ${step}]`)];
      const parameters = { x: B.input(f16, [64, 64]), out: B.output(f32, [64, 64]) };
      const gram = blockKernel("gram", parameters, ({ x, out }) => {
        for (const _ of B.grid([1])) {
          const buffer = B.shared(f16, [64, 64], { layout: `layout<[64, 64], offset = [${offsets}]>` });
          buffer.set(B.descriptor(x, [64, 64]).load([0, 0]));
          B.descriptor(out, [64, 64]).store([0, 0], B.startDot(buffer, buffer.transposed));
          B.awaitDots();
        }
      });
      const { out } = gram({ x: tensorOf(f16, [64, 64], aAt, device) });
      assertValues(out, (i, j) => sumOver(64, (k) => aAt(i, k) * aAt(j, k)));
    },
  },
  ...productCases,
  onHopper("a product stays in flight while its ring goes round twice", (device) => {
    const [a, b] = [tensorOf(f16, [72, 232], aAt, device), tensorOf(f16, [136, 232], bAt, device)];
    const { c } = specialisedMatmul({ bm: 128, bn: 64, bk: 32, stages: 3 })({ a, b });
    assertValues(c, (i, j) => sumOver(232, (k) => aAt(i, k) * bAt(j, k)));
  }),
  onHopper("a started copy reads what its team has just written", (device) => {
    assertValues(rereading({ x: tensorOf(f32, [16, 64], aAt, device) }).out, (i, j) => aAt(i, j) + 5);
  }),
  onHopper("a role polls for what a later one writes", (device) => {
    assertValues(polling({ flag: tensorOf(i32, [1], () => 0, device) }).out, () => 7);
  }),
  onHopper("tiles pass from role to role through a buffer", (device) => {
    const { sums, total } = relay({ x: tensorOf(i32, [6, 96], (i, j) => i * j, device) });
    assertValues(sums, (i) => sumOver(96, (j) => i * j - i * 95));
    assertValues(total, (j) => 15 * j);
  }),
];
