/** Expected values are written from the manual's figures and tables. */
import { simulatorDevice } from "@backend/cpu";
import { f16, f32 } from "@core/ir";
import { Tensor } from "@core/runtime";
import { describe, expect, test } from "vitest";
import { launch, range, when } from "../../../cpu/src/simulator/kernel.fixture.ts";
import { cudaDialect as dialect } from "../instructions/dialect.ts";
import { instructionSet, matrixAt, stage, target } from "./hopper.fixture.ts";

const device = simulatorDevice(target, instructionSet);
const counting = (length: number): Tensor => Tensor.from(f16, [length], (at) => at, device);

test.each([
  // Lane 5 has the second pair of row 1 of each matrix, or of column 1.
  [false, [10, 11, 74, 75, 138, 139, 202, 203]],
  [true, [17, 25, 81, 89, 145, 153, 209, 217]],
])("ldmatrix with transposed = %s, which stmatrix undoes", (transposed, ofLane5) => {
  const [held, back] = [Tensor.empty(f16, [32, 8], device), Tensor.empty(f16, [512], device)];
  const body = `${stage("x", 32, "in")}
    %rows = cuda.ldmatrix (lane * 16) {matrices = 4, transposed = ${transposed}, element = f16} : vector<8xf16>
    thread.store_global %held, (lane * 8), %rows
    cuda.stmatrix (lane * 16 + 512), %rows {transposed = ${transposed}}
    ${stage("back", 64, "out")}`;
  launch(device, { x: counting(256), held, back }, body, { dialect });
  expect([...held.toArray()].slice(40, 48)).toEqual(ofLane5);
  expect([...back.toArray()].slice(256)).toEqual(range(256));
});

const matrixA = (m: number, k: number): number => ((m * 7 + k * 3) % 11) - 5 + (m >> 4);
const matrixB = (k: number, n: number): number => ((k * 5 + n * 2) % 13) - 6 + (n >> 4);
const product = (m: number, n: number): number => range(16).reduce((sum, k) => sum + matrixA(m, k) * matrixB(k, n), 0);

/** For each thread, the elements at these (row, column) offsets from its own first. */
const fragments = (threads: number, offsets: number[][], element: (row: number, column: number) => number): number[] =>
  range(threads).flatMap((id) =>
    offsets.map(([row, column]) => element(16 * (id >> 5) + ((id & 31) >> 2) + row, 2 * (id & 3) + column)),
  );
const offsetsUpTo = (columns: number): number[][] =>
  range(columns / 8).flatMap((at) => [0, 8].flatMap((row) => [0, 1].map((column) => [row, 8 * at + column])));

test("mma.sync adds the product of its fragments", () => {
  const a = Tensor.from(f16, [256], fragments(32, offsetsUpTo(16), matrixA), device);
  const alongK = [0, 1, 8, 9].map((k) => [0, k]);
  const b = Tensor.from(
    f16,
    [128],
    fragments(32, alongK, (n, k) => matrixB(k, n)),
    device,
  );
  const c = Tensor.full(f32, [128], 1000, device);
  const body = `
    %left = thread.load_global %a, (lane * 8) : vector<8xf16>
    %right = thread.load_global %b, (lane * 4) : vector<4xf16>
    %old = thread.load_global %c, (lane * 4) : vector<4xf32>
    %new = cuda.mma %left, %right, %old : vector<4xf32>
    thread.store_global %c, (lane * 4), %new`;
  launch(device, { a, b, c }, body, { dialect });
  expect([...c.toArray()]).toEqual(fragments(32, offsetsUpTo(8), (m, n) => 1000 + product(m, n)));
});

describe("wgmma", () => {
  type Mode = readonly (readonly [extent: number, step: number])[];
  const offsetIn = (mode: Mode, coordinate: number): number =>
    mode.reduce(
      ([sum, rest], [extent, step]) => [sum + (rest % extent) * step, Math.floor(rest / extent)],
      [0, coordinate],
    )[0];

  /** The manual's table of canonical layouts, in elements, for a leading offset of 2048 and a stride of 512. */
  const [T, LBO, SBO, m] = [8, 2048, 512, 64];
  // biome-ignore format: one layout a line
  const layouts: readonly (readonly [major: "K" | "MN", mode: number, swizzleBits: number, mn: Mode, k: Mode])[] = [
    ["K", 0, 0, [[8, T], [m, SBO]], [[T, 1], [2, 64]]],
    ["K", 3, 1, [[8, 2 * T], [m, SBO]], [[T, 1], [2, T]]],
    ["K", 2, 2, [[8, 4 * T], [m, SBO]], [[T, 1], [2, T]]],
    ["K", 1, 3, [[8, 8 * T], [m, SBO]], [[T, 1], [2, T]]],
    ["MN", 0, 0, [[T, 1], [m, SBO]], [[8, T], [2, 64]]],
    ["MN", 3, 1, [[T, 1], [2, T], [m, LBO]], [[8, 2 * T], [2, SBO]]],
    ["MN", 2, 2, [[T, 1], [4, T], [m, LBO]], [[8, 4 * T], [2, SBO]]],
    ["MN", 1, 3, [[T, 1], [8, T], [m, LBO]], [[8, 8 * T], [2, SBO]]],
  ];
  const n = 128;
  const future = `future<vector<${n / 2}xf32>>`;
  const storeSums = [
    `%sums = thread.reclaim %d : vector<${n / 2}xf32>`,
    ...range(n / 2).map(
      (at) => `%s${at} = thread.pick [%sums] {indices = [${at}]} : f32
      thread.store_global %out, (warp * 32 + lane * ${n / 2} + ${at}), %s${at}`,
    ),
  ].join("\n");

  test.each(layouts)("reads %s-major matrices with swizzle mode %i", (major, mode, swizzleBits, alongMn, alongK) => {
    // A K-major matrix may start within the swizzle's pattern, as each step along K but the first does.
    const startOfA = major === "K" && swizzleBits > 1 ? 32 : 0;
    const startOfB = 16384 + startOfA;
    const image = new Float32Array(24576);
    const place = (start: number, mn: number, k: number): number => {
      const address = start + 2 * (offsetIn(alongMn, mn) + offsetIn(alongK, k));
      return (address ^ (((address >> 7) % 2 ** swizzleBits) << 4)) / 2;
    };
    for (const k of range(16)) {
      for (const row of range(64)) image[place(startOfA, row, k)] = matrixA(row, k);
      for (const column of range(n)) image[place(startOfB, column, k)] = matrixB(k, column);
    }
    const fields = { leading: 2 * (mode === 0 ? 64 : LBO), stride: 2 * SBO, mode };
    const flags = `n = ${n}, element = f16, transposeB = ${major === "MN"}`;
    const body = `${stage("x", image.length / 8, "in")}
      ${matrixAt("left", startOfA, fields)}
      ${matrixAt("right", startOfB, fields)}
      %held = thread.load_global %a, (warp * 32 + lane * 8) : vector<8xf16>
      %lent = thread.lend %held : future<vector<8xf16>>
      cuda.wgmma_fence
      %once = cuda.wgmma %left, %right {${flags}, transposeA = ${major === "MN"}} : ${future}
      %d = cuda.wgmma %lent, %right, %once {${flags}, transposeA = false} : ${future}
      cuda.wgmma_commit
      cuda.wgmma_wait {pending = 0}
      ${storeSums}`;
    const x = Tensor.from(f16, [image.length], image, device);
    const a = Tensor.from(f16, [1024], fragments(128, offsetsUpTo(16), matrixA), device);
    const out = Tensor.empty(f32, [64 * n], device);
    launch(device, { x, a, out }, body, { dialect, warps: 4, sharedBytes: 2 * image.length });
    expect([...out.toArray()]).toEqual(fragments(128, offsetsUpTo(n), (row, column) => 2 * product(row, column)));
  });

  const small = "{n = 8, element = f16, transposeA = false, transposeB = false} : future<vector<4xf32>>";
  const [fence, start, commit] = ["cuda.wgmma_fence", `%d = cuda.wgmma %m, %m ${small}`, "cuda.wgmma_commit"];
  const wait = (pending: number): string => `cuda.wgmma_wait {pending = ${pending}}`;
  const read = "%v = thread.reclaim %d : vector<4xf32>";
  const lendAgain = `%l = thread.lend %v : future<vector<4xf32>>\n%e = cuda.wgmma %m, %m, %l ${small}`;
  const run = (lines: string[]) => () =>
    launch(device, {}, [matrixAt("m", 0, {}), ...lines].join("\n"), { dialect, warps: 4 });

  test("a wait covers all but the latest groups", () => {
    expect(run([fence, start, commit, commit, wait(1), read])).not.toThrow();
  });

  test.each([
    ["no fence", [start, commit, wait(0), read], /missing fence/],
    ["no fence after a lend", [fence, start, commit, wait(0), read, lendAgain], /missing fence/],
    ["no commit", [fence, start, wait(0), read], /in flight: registers are read/],
    ["too short a wait", [fence, start, commit, wait(1), read], /in flight: registers are read/],
    ["no wait at all", [fence, start, commit], /in flight: a block ends before its product/],
    ["a spent accumulator", [fence, start, `%e = cuda.wgmma %m, %m, %d ${small}`, read], /taken over/],
    ["part of a group", [when("(warp < 3)", fence)], /divergence: only some warps of a group/],
    ["a start off 16 bytes", [matrixAt("odd", 8, {})], /misaligned/],
  ])("%s is a fault", (_, lines, message) => expect(run(lines)).toThrow(message));
});
