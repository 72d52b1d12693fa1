/** What is kept of a stated schedule, and what is refused. `cases/roles.ts` has the values. */
import { cudaTarget } from "@backend/cuda";
import { alignedVariant } from "@core/runtime";
import { block, lower, thread } from "@dialect/gpu-layout";
import { B, blockKernel, cpu, device, f32, type Pointer, Tensor, type Tile } from "tilewright";
import { expect, test } from "vitest";

type Body = (x: Pointer, point: Tile) => void;

const kernelOf = (body: Body, options = {}) =>
  blockKernel("subject", { x: B.inout(f32, [256]) }, ({ x }) => {
    for (const [point] of B.grid([1], options)) body(x, point);
  });

function scheduled(body: Body, options = {}) {
  const [subject, target] = [kernelOf(body, options), cudaTarget("sm_90a")];
  return lower(subject.program(target), alignedVariant(subject.signature), target, { until: "schedule" }).program;
}

const fill = (x: Pointer): void => B.descriptor(x, [256]).store([0], B.arange(0, 256).to(f32));

test("stated registers are kept, the rest are shared out, and whole groups of warps come first", () => {
  const program = scheduled((x) => {
    B.role({ warps: 1, registers: 40 }, () => fill(x));
    B.role({ warps: 8 }, () => fill(x));
  });
  expect(program.findAll(block.Role)).toMatchObject([
    { firstWarp: 8, warps: 1, registers: 40 },
    { firstWarp: 0, warps: 8, registers: 232 },
  ]);
  expect(program.findAll(thread.Launch)).toMatchObject([{ warps: 12, registers: 168 }]);
});

test.each<[string, Body, object?]>([
  ["beside its roles a grid only computes scalars", (x) => [fill(x), B.role({ warps: 1 }, () => fill(x))]],
  ["a role stands directly in a grid", (x) => B.role({ warps: 1 }, () => B.role({ warps: 1 }, () => fill(x)))],
  ["neither persistent nor in clusters", () => B.barriers(2), { persistent: true }],
  ["a multiple of 8 from 24 to 256", (x) => B.role({ warps: 4, registers: 100 }, () => fill(x))],
  ["these roles need 131072 registers", (x) => B.role({ warps: 16, registers: 256 }, () => fill(x))],
  ["this grid asks for 40 warps", (x) => [20, 20].map((warps) => B.role({ warps }, () => fill(x)))],
  [
    "cannot be copied to",
    (x) =>
      B.barriers(1)
        .at(0)
        .copy(B.descriptor(x, [64]).at([0]), B.shared(f32, [32])),
  ],
  ["one offset in shared memory", () => B.shared(f32, [2], { layout: "layout<[2], lane = [[1]]>" })],
  [
    "outside the role that made it",
    (x) => {
      let made: Tile;
      B.role({ warps: 1 }, () => {
        made = B.arange(0, 256).to(f32);
      });
      B.role({ warps: 1 }, () => B.descriptor(x, [256]).store([0], made));
    },
  ],
])("refused, with the line: %s", (reason, body, options) => {
  expect(() => scheduled(body, options)).toThrow(
    expect.objectContaining({
      reason: expect.stringContaining(reason),
      location: expect.objectContaining({ file: expect.stringContaining("roles.test.ts") }),
    }),
  );
});

test("where a cap on registers leaves a role too few, the refusal names it", () => {
  const subject = kernelOf((x) => B.role({ warps: 4, registers: 128 }, () => fill(x))).withOptions({
    maxRegisters: 64,
  });
  expect(() => subject({ x: Tensor.zeros(f32, [256], device("sim:sm_90a")) })).toThrow(
    "maxRegisters gives each thread 64",
  );
});

test.each([
  [cpu, "waits for ever for phase 0"],
  [device("sim:sm_90a"), "lacks 1 of its 2 arrivals"],
])("a missing arrival is an error, and no hang: %#", (where, message) => {
  const stuck = kernelOf(() => {
    const barrier = B.barriers(1, { arrivals: 2 }).at(0);
    barrier.arrive();
    barrier.wait(0);
  });
  expect(() => stuck({ x: Tensor.zeros(f32, [256], where) })).toThrow(message);
});

test("an arrival in a phase is an error until the one before has been waited for", () => {
  const hasty = kernelOf(() => {
    const barrier = B.barriers(1).at(0);
    barrier.arrive();
    barrier.arrive();
    barrier.wait(1);
  });
  const x = Tensor.zeros(f32, [256], device("sim:sm_90a"));
  expect(() => hasty({ x })).toThrow("nothing has waited for phase 0");
});
