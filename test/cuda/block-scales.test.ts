/** Products with block scales on Blackwell: their values, and what they ask of a card against what Triton 3.9 does. */
import { checkingDevice, formatFinding } from "@backend/cpu";
import { compileCuda, cudaTarget, generateCuda, optionsFor, whyNoNvrtc } from "@backend/cuda";
import { cudaInstructionSet } from "@backend/cuda/sim";
import { alignedVariant } from "@core/runtime";
import { launchesOf, lower } from "@dialect/gpu-layout";
import { f4e2m1, f8e4m3, f8e5m2, f8e8m0, f32, kernel, T } from "tilewright";
import { microscaledMatmul } from "tilewright/kernels";
import { describe, expect, test } from "vitest";
import { assertValues, sumOver, tensorOf } from "../cases/case.ts";
import { scaledFactorCases, signedScalesCase } from "../cases/products.ts";

/** The notes of the kernels that it runs, under the checker. */
function notesOf(name, run) {
  const [target, notes] = [cudaTarget(name), []];
  const device = checkingDevice(target, cudaInstructionSet(target));
  device.load = (source, variant) => {
    const { program } = lower(source, variant, target);
    notes.push(...launchesOf(program).flatMap((launch) => launch.notes));
    return device.loadLowered(program);
  };
  run(device);
  expect(device.results.findings.map(formatFinding)).toEqual([]);
  return notes.join("\n");
}

/** A product's result as the codes of the next, with a scale of its own for each 16 terms. */
function requantised(device) {
  const parameters = { x: T.input(f8e4m3, [128, 64]), c: T.output(f32, [128, 128]) };
  const twice = kernel("twice", parameters, ({ x, c }) => {
    for (const _ of T.grid([1])) {
      const codes = T.gemm(x, x.tile([0, 0], [64, 64]).transposed).to(f4e2m1);
      const scales = T.iota([128, 4], 1).add(1).to(f32).to(f8e4m3);
      c.set(
        T.scaledGemm(codes, codes.transposed, { aScales: scales, bScales: scales.transposed, unsignedScales: true }),
      );
    }
  });
  const x = (i, k) => (i < 64 ? Number(i === k) : ((i * k + k) % 7) - 3);
  const { c } = twice({ x: tensorOf(f8e4m3, [128, 64], x, device) });
  assertValues(c, (i, j) => sumOver(64, (k) => x(i, k) * x(j, k) * (1 + (k >> 4)) ** 2) + 0);
}

describe.each([
  ["sm_100a", "tcgen05"],
  ["sm_120a", "mma.sync"],
])("on %s", (name, family) => {
  test.each([...scaledFactorCases, { name: "codes from a product", run: requantised }])("$name", ({ run }) => {
    expect(notesOf(name, run)).toMatch(new RegExp(`the product uses ${family}.(mx|nv)fp`));
  });

  test("scales that may be negative are kept from the instruction", () => {
    expect(notesOf(name, signedScalesCase.run)).toContain("applied by arithmetic, since a scale may be negative");
  });
});

test.skipIf(whyNoNvrtc("sm_110a")).each([
  ["sm_100a", "mxfp8"],
  ["sm_103a", "nvfp4"],
  ["sm_110a", "mxfp4"],
  ["sm_120a", "nvfp4"],
  ["sm_121a", "mxfp8"],
])("for %s, NVRTC takes the library's %s with no spill", (name, format) => {
  const [subject, target] = [microscaledMatmul({ format }), cudaTarget(name)];
  const generated = generateCuda(subject.program(target), alignedVariant(subject.signature), target);
  const { ptx, kernels } = compileCuda(generated.source, name, optionsFor(generated));
  expect(ptx).toContain(".block_scale");
  expect([...kernels.values()]).toMatchObject([{ spillBytes: 0, warnings: [] }]);
});

// biome-ignore format: a table
test.each([
  [f8e4m3, f8e8m0, [128, 128, 4], "mxf8f6f4", [144703488, 681574416, 1218445344, 1755316272]],
  [f8e4m3, f8e8m0, [64, 128, 4],  "mxf8f6f4", [143654912, 680525840, 1217396768, 1754267696]],
  [f8e5m2, f8e8m0, [256, 96, 3],  "mxf8f6f4", [146801792, 683672720, 1220543648]],
  [f4e2m1, f8e8m0, [128, 256, 8], "mxf4",     [144704640, 1218446496, 144704640, 1218446496]],
  [f4e2m1, f8e4m3, [256, 128, 8], "mxf4nvf4", [138413184, 138413184]],
])("scaled product %# has Triton's instruction descriptors", (codes, scales, [N, K, G], kind, descriptors) => {
  const [a, b] = [128, N].map((rows) => T.input(codes, [rows, K]));
  const [s, t] = [128, N].map((rows) => T.input(scales, [rows, G]));
  const subject = kernel("scaled", { a, b, s, t, c: T.output(f32, [128, N]) }, ({ a, b, s, t, c }) => {
    for (const _ of T.grid([1]))
      c.set(T.scaledGemm(a, b.transposed, { aScales: s, bScales: t.transposed, unsignedScales: true }));
  });
  const target = cudaTarget("sm_100a");
  const { program } = lower(subject.program(target), alignedVariant(subject.signature), target);
  const products = program.nested.filter(({ name }) => name === "cuda.tcgen05_mma");
  expect(products.map((op) => [op.kind, op.idesc])).toEqual(descriptors.map((idesc) => [kind, idesc]));
});

const [none, bytes] = [
  [0, 0],
  [
    [0, 1],
    [0, 2],
  ],
];
const rows = (...steps) => steps.map((step) => [step, 0]);

// Triton keeps B's scales as [N, G] too.
// biome-ignore format: a table
test.each([
  ["sm_100a", "a", 0,   [...bytes, ...rows(32, 64)],      rows(1, 2, 4, 8, 16), [none, none]],
  ["sm_100a", "b", 64,  [...bytes, ...rows(32)],          rows(1, 2, 4, 8, 16), [none, none]],
  ["sm_100a", "b", 256, [...bytes, ...rows(32, 64, 128)], rows(1, 2, 4, 8, 16), [none, none]],
  ["sm_120a", "a", 0,   bytes,                            rows(8, 0, 1, 2, 4),  []],
  ["sm_120a", "b", 8,   bytes,                            rows(0, 0, 1, 2, 4),  []],
])("on %s the scales of %s have Triton's layout (%#)", (name, side, n, ...expected) => {
  const { scales } = cudaTarget(name).mmaInstructions.find((mma) => mma.name.endsWith(".nvfp4"));
  const layout = side === "a" ? scales.a : scales.b(n).permute([1, 0]);
  expect(["register", "lane", "warp"].map((input) => layout.placed(input).map(({ basis }) => basis))).toEqual(expected);
});
