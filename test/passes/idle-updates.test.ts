/** skip-idle-updates */
import { device, f32, kernel, T, Tensor } from "tilewright";
import { expect, test } from "vitest";
import { loweredKernel, outline } from "./lowered.ts";

const [rows, steps] = [32, 5];

/** At each step, the rows whose flag is set are updated. */
const updating = ({ width = 256, update = (x, _) => x.mul(3), flagsAre = [rows, 1] } = {}) =>
  kernel("update", { flags: T.input(f32, [steps, ...flagsAre]), x: T.inout(f32, [rows, width]) }, ({ flags, x }) => {
    for (const _ of T.grid([1], { warps: 4 })) {
      const held = T.fragment(x.load());
      for (const step of T.serial(steps)) {
        const [now, flag] = [held.load(), flags.at(step).load()];
        held.set(flag.gt(0).select(update(now, flag), now));
      }
      x.set(held);
    }
  });

const branchesIn = (made) => outline(loweredKernel("thread", made), /^(any|select)$/);

test("a warp asks whether it has a chosen row, and only then updates", () => {
  expect(branchesIn(updating({ width: 2048 }))).toBe("for { any if { select } }");
});

test.each([
  ["is short", { width: 32 }],
  ["has a condition for each element", { width: 2048, flagsAre: [rows, 2048] }],
  ["takes nothing from the old value", { width: 2048, update: (_, flag) => flag.broadcast([rows, 2048]).mul(3) }],
])("an update that %s is left alone", (_, options) => {
  expect(branchesIn(updating(options))).toBe("for { select }");
});

test.each(["sim:sm_80", "sim:gfx942"])("on %s, chosen rows change and no others", (name) => {
  const [simulator, width] = [device(name), 2048];
  // No row at the first step, one at the second, and then more.
  const isChosen = (step, row) => step > 0 && (step === 1 ? row === 21 : row % step === 0);
  const flags = Array.from({ length: steps * rows }, (_, at) => Number(isChosen(Math.floor(at / rows), at % rows)));
  const x = Tensor.from(f32, [rows, width], Array(rows * width).fill(1), simulator);
  updating({ width })({ flags: Tensor.from(f32, [steps, rows, 1], flags, simulator), x });
  const powerOf = (row) => [0, 1, 2, 3, 4].filter((step) => isChosen(step, row)).length;
  expect([...x.toArray()]).toEqual(
    Array.from({ length: rows * width }, (_, at) => 3 ** powerOf(Math.floor(at / width))),
  );
});
