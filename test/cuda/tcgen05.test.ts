/** No Blackwell card has been at hand. So what we ask of one is compared with what Triton 3.9 compiles for `sm_100`. */
import { checkingDevice, formatFinding } from "@backend/cpu";
import { compileCuda, cudaTarget, generateCuda, optionsFor } from "@backend/cuda";
import { cudaInstructionSet } from "@backend/cuda/sim";
import { constantOf } from "@core/ir";
import { alignedVariant } from "@core/runtime";
import { lower } from "@dialect/gpu-layout";
import { bf16, device, f8e4m3, f8e5m2, f16, f32, i8, i32, kernel, T } from "tilewright";
import * as kernels from "tilewright/kernels";
import { expect, test } from "vitest";
import { attention } from "../../examples/attention.ts";
import { matmul } from "../../examples/matmul.ts";
import { trialsFor } from "../../packages/tilewright/src/matrix-path.ts";
import { assertValues, sumOver, tensorOf } from "../cases/case.ts";
import { disassemble, hasNvdisasm } from "../machine-code/sass.ts";

const target = cudaTarget("sm_100a");

const lowered = (subject, sizes) =>
  lower(subject.program(target, sizes), alignedVariant(subject.signature), target).program;

const notesOf = (subject, sizes) =>
  lowered(subject, sizes)
    .nested.find(({ name }) => name === "thread.launch")
    .notes.join("\n");

const product = (dtype, [M, N, K], transposes, cluster = 1) =>
  kernel(
    "product",
    {
      a: T.input(dtype, transposes.includes("a") ? [K, M] : [M, K]),
      b: T.input(dtype, transposes.includes("b") ? [K, N] : [N, K]),
      c: T.output(dtype === i8 ? i32 : f32, [M, N]),
    },
    ({ a, b, c }) => {
      for (const _ of T.grid([1], { warps: 4, cluster }))
        for (const _ of cluster > 1 ? T.pipelined(1) : [0]) {
          const [left, right] = [T.shared(a), T.shared(b)];
          const factors = [
            transposes.includes("a") ? left.transposed : left,
            transposes.includes("b") ? right : right.transposed,
          ];
          T.copy(T.gemm(...factors, dtype === f32 ? { precision: "tf32" } : {}), c);
        }
    },
  );

/** A descriptor's bits but for its address, and how far it lies from the first of its matrix. */
function described(value) {
  const { producer } = value;
  if (producer.name === "cuda.matrix_descriptor") return { bits: BigInt(producer.bits), step: 0 };
  const { bits, step } = described(producer.operands[0]);
  return { bits, step: step + Number(constantOf(producer.operands[1])) };
}

/** It counts only where one instruction reaches a second panel. Elsewhere Triton leaves it 0. */
const leadingOffset = 0x3fffn << 16n;

const [wide, half, narrow] = [0x4000404000000000n, 0x8000402000000000n, 0xc000401000000000n];
const panels = wide | (0x200n << 16n);

// biome-ignore format: a table
test.each([
  [f16,    [128, 128, 64],  "",   "f16",    0x8200010, [wide, 0, 2, 4, 6],         [wide, 0, 2, 4, 6]],
  [f16,    [128, 128, 64],  "b",  "f16",    0x8210010, [wide, 0, 2, 4, 6],         [panels, 0, 128, 256, 384]],
  [f16,    [128, 64, 64],   "a",  "f16",    0x8108010, [panels, 0, 128, 256, 384], [wide, 0, 2, 4, 6]],
  [f16,    [64, 64, 32],    "ab", "f16",    0x4118010, [wide, 0, 128],             [wide, 0, 128]],
  [f16,    [64, 256, 16],   "",   "f16",    0x4400010, [narrow, 0],                [narrow, 0]],
  [f16,    [128, 32, 128],  "b",  "f16",    0x8090010, [wide, 0, 2, 4, 6, 1024, 1026, 1028, 1030], [half, 0, 64, 128, 192, 256, 320, 384, 448]],
  [bf16,   [128, 256, 64],  "b",  "f16",    0x8410490, [wide, 0, 2, 4, 6],         [panels, 0, 128, 256, 384]],
  [bf16,   [64, 16, 128],   "",   "f16",    0x4040490, [wide, 0, 2, 4, 6, 512, 514, 516, 518], [wide, 0, 2, 4, 6, 128, 130, 132, 134]],
  [f32,    [128, 64, 32],   "",   "tf32",   0x8100910, [wide, 0, 2, 4, 6],         [wide, 0, 2, 4, 6]],
  [f32,    [64, 128, 16],   "",   "tf32",   0x4200910, [half, 0, 2],               [half, 0, 2]],
  [f8e4m3, [128, 128, 128], "",   "f8f6f4", 0x8200010, [wide, 0, 2, 4, 6],         [wide, 0, 2, 4, 6]],
  [f8e5m2, [64, 64, 64],    "",   "f8f6f4", 0x4100490, [half, 0, 2],               [half, 0, 2]],
  [i8,     [128, 64, 64],   "",   "i8",     0x81004a0, [half, 0, 2],               [half, 0, 2]],
])("product %# has Triton's descriptors", (dtype, sizes, transposes, kind, idesc, ...matrices) => {
  const products = lowered(product(dtype, sizes, transposes)).nested.filter(({ name }) => name === "cuda.tcgen05_mma");
  expect(new Set(products.map((op) => `${op.kind} ${op.idesc}`))).toEqual(new Set([`${kind} ${idesc}`]));
  for (const [side, [bits, ...steps]] of matrices.entries()) {
    const ours = products.map((op) => described(side === 0 ? op.a : op.b));
    const ignored = bits & leadingOffset ? 0n : leadingOffset;
    expect(ours.map((each) => [each.bits & ~ignored, each.step])).toEqual(steps.map((step) => [bits, step]));
  }
});

// biome-ignore format: a table
test.each([
  [f16,    [256, 128, 64], "",  270532624],
  [bf16,   [256, 256, 64], "b", 272696464],
  [f8e4m3, [256, 64, 128], "",  269484048],
])("a pair's product %# has Gluon's instruction descriptor", (dtype, sizes, transposes, idesc) => {
  const products = lowered(product(dtype, sizes, transposes, 2)).nested.filter(({ name }) => name === "cuda.tcgen05_mma");
  expect(products.map((op) => [op.paired, op.idesc])).toEqual(Array(4).fill([true, idesc]));
});

const quads = [
  [0, 2],
  [0, 4],
  [1, 0],
  [2, 0],
  [4, 0],
];

// Gluon's layouts of tcgen05.ld.16x256b for sums of f32, and of .16x128b for 16 columns of f16. Registers may come in any order.
// biome-ignore format: a table
test.each([
  ["tcgen05",     64,  [[0, 1], [8, 0], [0, 8], [0, 16], [0, 32], [16, 0]], [[32, 0], [64, 0]]],
  ["tcgen05",     16,  [[0, 1], [8, 0], [0, 8], [16, 0]],                   [[32, 0], [64, 0]]],
  ["tcgen05",     "a", [[0, 1], [8, 0], [0, 8], [16, 0]],                   [[32, 0], [64, 0]]],
  ["tcgen05.w8",  64,  [[0, 1], [8, 0], [0, 8], [0, 16], [0, 32]],          [[32, 0], [64, 0], [16, 0]]],
  ["tcgen05.w8",  128, [[0, 1], [8, 0], [0, 8], [0, 16], [0, 32], [0, 64]], [[32, 0], [64, 0], [16, 0]]],
  ["tcgen05.w8",  "a", [[0, 1], [8, 0], [0, 8]],                            [[32, 0], [64, 0], [16, 0]]],
  ["tcgen05.m64", 64,  [[0, 1], [8, 0], [0, 8], [0, 16], [0, 32]],          [[16, 0], [32, 0]]],
  ["tcgen05.m64", 128, [[0, 1], [8, 0], [0, 8], [0, 16], [0, 32], [0, 64]], [[16, 0], [32, 0]]],
  ["tcgen05.m64", "a", [[0, 1], [8, 0], [0, 8]],                            [[16, 0], [32, 0]]],
])("%s has Triton's layout for %s", (name, columns, registers, warps) => {
  const mma = target.mmaInstructions.find((each) => each.name === name);
  const layout = columns === "a" ? mma.a : mma.accumulator(columns);
  const bases = (input) => layout.placed(input).map(({ basis }) => basis);
  expect([bases("register").sort(), bases("lane"), bases("warp")]).toEqual([registers.toSorted(), quads, warps]);
});

const wave = (i, k) => ((i * 7 + k * 3 + i * k) % 5) - 2;

/** Sums of that many products of their own, which all live at once. */
const severalSums = (count) =>
  kernel("several", { a: T.input(f16, [128, 96]), c: T.output(f32, [count, 128, 128]) }, ({ a, c }) => {
    for (const _ of T.grid([1], { warps: 4 })) {
      const sums = Array.from({ length: count }, (_, at) => T.fragment(f32, [128, 128], at));
      for (const k of T.pipelined(6)) {
        const part = T.shared(a.tile([0, k], [128, 16]));
        for (const sum of sums) sum.set(T.gemm(part, part.transposed, { add: sum }));
      }
      for (const [at, sum] of sums.entries()) T.copy(sum, c.at(at));
    }
  });

test.each([
  [4, "products take 512 of the 512 columns of tensor memory"],
  [5, "no product uses tensor memory, since it would take 640 columns of tensor memory, which has 512"],
])("%i accumulators are right, and the report says where they lie", (count, note) => {
  const [subject, a] = [severalSums(count), tensorOf(f16, [128, 96], wave, device("sim:sm_100a"))];
  assertValues(subject({ a }).c, (at, i, j) => at + sumOver(96, (k) => wave(i, k) * wave(j, k)));
  expect(lowered(subject).nested.find(({ name }) => name === "thread.launch").notes).toContain(note);
});

/** Each point adds two products to `start`, or with `K` = 0 none. */
const summed = ([bm, bn], { start = 0, scalesLeft = false, ...grid }) =>
  kernel(
    "summed",
    { a: T.input(f16, ["M", "K"]), b: T.input(f16, [bn, "K"]), c: T.output(f32, ["M", bn]) },
    ({ a, b, c }, { M, K }) => {
      for (const [m] of T.grid([M.ceilDiv(bm)], { persistent: true, ...grid })) {
        const sum = T.fragment(f32, [bm, bn], start);
        for (const k of T.pipelined(K.ceilDiv(16))) {
          const [left, right] = [T.shared(a.tile([m, k], [bm, 16])), T.shared(b.tile([0, k], [bn, 16]))];
          sum.set(T.gemm(scalesLeft ? left.neg().neg() : left, right.transposed, { add: sum }));
        }
        T.copy(sum, c.tile([m, 0], [bm, bn]));
      }
    },
  );

test.each([
  [[128, 32], { warps: 8, start: 3 }, /on accumulators that alternate/],
  [[256, 48], { warps: 4 }, /on accumulators that alternate/],
  [[128, 288], { warps: 8 }, /the epilogue overlaps the next products$/m],
  [[128, 256], { warps: 4, cluster: 2 }, /by multicast.*on accumulators that alternate/s],
  [[256, 96], { warps: 4, cluster: 2, start: -1 }, /the pair of blocks shares.*on accumulators that alternate/s],
  [[512, 32], { warps: 8, cluster: 2, persistent: false }, /the pair of blocks shares/],
  [[256, 32], { warps: 4, cluster: 2, scalesLeft: true }, /^(?!.*epilogue).*the pair of blocks shares/s],
  [[256, 64], { warps: 8, cluster: 2, scalesLeft: true }, /tcgen05\.w8.*the pair of blocks shares/s],
  [[256, 64], { warps: 16, cluster: 2, scalesLeft: true }, /each block issues its own products, since its groups/],
])("tiles of %j with %j are right, with products and with none", (tile, options, report) => {
  const [subject, checking] = [summed(tile, options), checkingDevice(target, cudaInstructionSet(target))];
  const [a, b] = [5 * tile[0] - 8, tile[1]].map((rows) => tensorOf(f16, [rows, 24], wave, checking));
  for (const K of [24, 0]) {
    const { c } = subject({ a: a.slice(1, 0, K), b: b.slice(1, 0, K) });
    assertValues(c, (i, j) => (options.start ?? 0) + sumOver(K, (k) => wave(i, k) * wave(j, k)));
  }
  expect(checking.results.findings.map(formatFinding)).toEqual([]);
  expect(notesOf(subject)).toMatch(report);
});

const [inEightWarps, startedEarly] = [
  /uses tcgen05\.w8\n.*uses tcgen05\.w8\n/,
  /first product is started an iteration early/,
];
const long = { B: 4, H: 16, G: 16, L: 4096, S: 4096, D: 128, E: 128 };

test.each([
  ["the example", attention(), { D: 128 }, false],
  ["the example in clusters", attention({ bm: 256, warps: 8, cluster: 2 }), { D: 128 }, true],
  ["the library's", kernels.attention(), long, true],
  ["the library's with a mask", kernels.attention({ causal: true }), long, false],
  ["the library's with small heads", kernels.attention(), { ...long, D: 64, E: 64 }, false],
])("attention, as %s, has instructions of 128 rows that overlap its softmax", (_, subject, sizes, isPaired) => {
  const notes = notesOf(subject, sizes);
  for (const note of [inEightWarps, startedEarly]) expect(notes).toMatch(note);
  expect(notes.includes("the pair of blocks shares each instruction")).toBe(isPaired);
});

/** Each point sums (a · keysᵀ / 4) · values over its steps. Its right factors are two tiles of `b`, or one and the same. */
const chained = ({ bm = 128, stages = 2, copies = ["keys", "values"], ...grid }) =>
  kernel(
    "chained",
    { a: T.input(f16, ["M", 32]), b: T.input(f16, ["N", 32]), c: T.output(f32, ["M", 32]) },
    ({ a, b, c }, { M, N }) => {
      for (const [m] of T.grid([M.ceilDiv(bm)], { warps: 8, persistent: true, ...grid })) {
        const [left, sum] = [T.shared(a.tile([m, 0], [bm, 32])), T.fragment(f32, [bm, 32], 0)];
        for (const n of T.pipelined(N.ceilDiv(32), { stages })) {
          const { keys, values = keys } = Object.fromEntries(
            copies.map((name) => [name, T.shared(b.tile([n, 0], [32, 32]))]),
          );
          sum.set(T.gemm(T.gemm(left, keys.transposed).mul(0.25).to(f16), values, { add: sum.neg() }));
        }
        T.copy(sum, c.tile([m, 0], [bm, 32]));
      }
    },
  );

test.each([
  [{}, startedEarly],
  [{ copies: ["values", "keys"] }, startedEarly],
  [{ copies: ["keys"] }, startedEarly],
  [{ stages: 1 }, /^(?!.*iteration early)/s],
  [{ bm: 256, cluster: 2 }, /the pair of blocks shares.*iteration early/s],
  [{ bm: 256, cluster: 2, copies: ["keys"] }, /each block issues its own products, since the blocks would find/],
])("a chain of products with %j is right for any number of steps", (options, report) => {
  const [subject, checking] = [chained(options), checkingDevice(target, cudaInstructionSet(target))];
  const [a, b] = [options.bm ?? 128, 128].map((rows) => tensorOf(f16, [rows, 32], wave, checking));
  // The rows of `wave` repeat, five apart.
  const score = [0, 1, 2, 3, 4].map((i) => [0, 1, 2, 3, 4].map((n) => sumOver(32, (k) => wave(i, k) * wave(n, k)) / 4));
  for (const steps of [0, 1, 2, 4]) {
    const sign = (n) => (-1) ** (steps - 1 - Math.floor(n / 32));
    const { c } = subject({ a, b: b.slice(0, 0, 32 * steps) });
    assertValues(c, (i, j) => sumOver(32 * steps, (n) => sign(n) * score[i % 5][n % 5] * wave(n, j)));
  }
  expect(checking.results.findings.map(formatFinding)).toEqual([]);
  expect(notesOf(subject)).toMatch(report);
});

test("products of two types that add to one accumulator are right", () => {
  const parameters = { a: T.input(f16, [128, 64]), b: T.input(f8e4m3, [128, 64]), c: T.output(f32, [2, 128, 128]) };
  const mixed = kernel("mixed", parameters, ({ a, b, c }) => {
    for (const [point] of T.grid([2], { persistent: true })) {
      const sum = T.fragment(f32, [128, 128]);
      for (const k of T.pipelined(2))
        for (const part of [a, b].map((factor) => T.shared(factor.tile([0, k], [128, 32]))))
          sum.set(T.gemm(part, part.transposed, { add: sum }));
      T.copy(sum, c.at(point));
    }
  });
  const [a, b] = [f16, f8e4m3].map((dtype) => tensorOf(dtype, [128, 64], wave, device("sim:sm_100a")));
  assertValues(mixed({ a, b }).c, (_, i, j) => 2 * sumOver(64, (k) => wave(i, k) * wave(j, k)) + 0);
});

test("the self-test reaches every form of tcgen05's product", () => {
  const ops = trialsFor(target).flatMap(([, subject, sizes]) => lowered(subject, sizes).nested);
  const formOf = ({ paired, a, kind }) =>
    `${paired ? "paired " : ""}${a.type.name === "u64" ? kind : "from tensor memory"}`;
  const forms = new Set(ops.filter(({ name }) => name === "cuda.tcgen05_mma").map(formOf));
  expect(forms).toEqual(
    new Set([
      "f16",
      "tf32",
      "f8f6f4",
      "i8",
      "mxf8f6f4",
      "mxf4",
      "mxf4nvf4",
      "from tensor memory",
      ...["f16", "f8f6f4", "i8", "from tensor memory"].map((kind) => `paired ${kind}`),
    ]),
  );
});

/** The instructions from each label to the last branch back to it. */
const loopsIn = (listing) =>
  [...listing.matchAll(/^(\.L_x_\d+):/gm)].map(({ 1: label, index }) =>
    listing.slice(index, listing.lastIndexOf(`(${label})`)),
  );

test.skipIf(!hasNvdisasm).each([
  ["matmul", matmul(), {}],
  ["paired matmul", matmul({ bm: 256, cluster: 2 }), {}],
  ["attention", attention(), { D: 128 }],
  ["paired attention", attention({ bm: 256, warps: 8, cluster: 2 }), { D: 128 }],
])("the machine code of the %s example multiplies and copies in loops, and spills nothing", (_, subject, sizes) => {
  const generated = generateCuda(subject.program(target, sizes), alignedVariant(subject.signature), target);
  const { cubin, kernels: compiled } = compileCuda(generated.source, target.name, optionsFor(generated));
  const loops = loopsIn(disassemble(cubin));
  for (const instruction of ["UTCHMMA", "UTMALDG"]) expect(loops.some((loop) => loop.includes(instruction))).toBe(true);
  expect([...compiled.values()]).toMatchObject([{ spillBytes: 0, warnings: [] }]);
});
