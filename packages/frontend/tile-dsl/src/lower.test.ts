import { arith, f16, f32, flow, parse, print } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import type { Tile, View } from "@frontend/tracer";
import { expect, test } from "vitest";
import { tileDialect } from "./dialect.ts";
import { kernel, T } from "./language.ts";
import { lowerToBlockLevel } from "./lower.ts";

const parseProgram = (text: string) =>
  parse(text, [arith.arithDialect, flow.flowDialect, block.blockDialect, tileDialect]) as block.ProgramOp;

const target = {
  name: "test",
  waveSize: 32,
  multiprocessors: 1,
  sharedBytes: 65536,
  largestCluster: 1,
  hasAsyncTensorCores: false,
  hasCopyEngine: false,
};

const kernelOf = (body: (x: View, out: View, m: Tile) => void) =>
  kernel("k", { x: T.input(f16, ["M", 64]), out: T.output(f32, ["M", 64]) }, ({ x, out }, { M }) => {
    for (const [m] of T.grid([M])) body(x, out, m.named("m"));
  });

/** The grid's body at the block level, with each scalar constant written where it is used. */
function lowered(body: (x: View, out: View, m: Tile) => void): string {
  const constants = new Map<string, string>();
  const lines = print(kernelOf(body).program(target)).split("\n").slice(2, -3);
  const kept = lines.filter((line) => {
    const [, name, value] = /(%\w+) = arith\.constant \{value = (.*)\}/.exec(line) ?? [];
    if (name) constants.set(name, value);
    return !name;
  });
  return `\n${kept.map((line) => line.slice(4).replace(/%\w+/g, (name) => constants.get(name) ?? name)).join("\n")}\n`;
}

const opsOf = (body: (x: View, out: View, m: Tile) => void): string[] =>
  kernelOf(body)
    .program(target)
    .nested.map(({ name }) => name.replace("block.", ""))
    .filter((name) => !/^(arith|grid|window)/.test(name));

test("a pipelined product carries its fragment, and leaves its factors in shared memory", () => {
  const text = lowered((x, out, m) => {
    const sum = T.fragment(f32, [64, 64], 0).named("sum");
    for (const k of T.pipelined(m, { stages: 3 })) {
      const rows = T.shared(x.tile([k, 0], [64, 64]));
      sum.set(T.gemm(rows, rows.transposed, { add: sum }));
    }
    T.copy(sum, out.tileAt([m, 0], [64, 64]));
  });
  expect(text).toMatchInlineSnapshot(`
    "
    %1 = arith.splat 0 : tile<64x64xf32>
    %sum = flow.for 0, %m, 1, [%1] @{stages = 3} : tile<64x64xf32> do (%i: index, %sum_1: tile<64x64xf32>) {
      %5 = arith.mul %i, 64 : index
      %x_shared = block.allocate : shared<64x64xf16>
      %6 = block.window %x, [%5, 0], [0, 0], [%M, 64] {axes = [0, 1]} : window<64x64xf16>
      %7 = block.window %x_shared, [0, 0], [0, 0], [64, 64] {axes = [0, 1]} : window<64x64xf16>
      block.copy %6, %7
      %8 = block.window %x_shared, [0, 0], [0, 0], [64, 64] {axes = [1, 0]} : window<64x64xf16>
      %sum_2 = block.dot %7, %8, %sum_1 : tile<64x64xf32>
      flow.yield [%sum_2]
    }
    %10 = block.window %out, [%m, 0], [0, 0], [%M, 64] {axes = [0, 1]} : window<64x64xf32>
    block.store %sum, %10
    "
  `);
});

test("a factor in a tensor is copied in, and a missing addend is zero", () => {
  const text = lowered((x, out) =>
    out.tile([0, 0], [16, 64]).set(T.gemm(T.full(f16, [16, 16], 1), x.tile([0, 0], [16, 64]))),
  );
  expect(text).toMatchInlineSnapshot(`
    "
    %1 = arith.splat 1 : tile<16x16xf16>
    %4 = block.window %x, [0, 0], [0, 0], [%M, 64] {axes = [0, 1]} : window<16x64xf16>
    %x_shared = block.allocate : shared<16x64xf16>
    %6 = block.window %x_shared, [0, 0], [0, 0], [16, 64] {axes = [0, 1]} : window<16x64xf16>
    block.copy %4, %6
    %8 = arith.splat 0 : tile<16x64xf32>
    %9 = block.dot %1, %6, %8 : tile<16x64xf32>
    %10 = block.window %out, [0, 0], [0, 0], [%M, 64] {axes = [0, 1]} : window<16x64xf32>
    block.store %9, %10
    "
  `);
});

test("a chain of views is one window, whose edges narrow only where a part is viewed further", () => {
  const text = lowered((x, out, m) => out.at(0).set(x.slice(0, m, 100).transposed.tile([0, 1], [64, 8]).at(":", 2)));
  expect(text).toMatchInlineSnapshot(`
    "
    %2 = arith.add %m, 8 : index
    %4 = arith.add %2, 2 : index
    %7 = block.window %x, [%4, 0], [%m, 0], [100, 64] {axes = [1]} : window<64xf16>
    %x_value = block.load %7 : tile<64xf16>
    %8 = arith.cast %x_value {to = f32} : tile<64xf32>
    %9 = block.window %out, [0, 0], [0, 0], [%M, 64] {axes = [1]} : window<64xf32>
    block.store %8, %9
    "
  `);
});

test("a copy passes through registers unless it goes from a tensor to a buffer of its type", () => {
  expect(opsOf((x) => T.copy(x.at(0), T.shared(f16, [64])))).toEqual(["allocate", "copy"]);
  expect(opsOf((x) => T.copy(x.at(0), T.shared(f32, [64])))).toEqual(["allocate", "load", "store"]);
  expect(opsOf((x, out) => T.copy(x.at(0), out.at(0)))).toEqual(["load", "store"]);
});

test("a tile is sliced in registers only if the slice is static and inside", () => {
  const sliced = (start: (m: Tile) => Tile | number): string[] =>
    opsOf((x, out, m) => {
      const row = x.at(0).load();
      T.copy(row.tileAt([start(m)], [16]), out.at(0).slice(0, 0, 16));
    });
  expect(sliced(() => 48)).toEqual(["load", "slice", "store"]);
  expect(sliced(() => 49)).toEqual(["load", "allocate", "store", "load", "store"]);
  expect(sliced((m) => m)).toEqual(["load", "allocate", "store", "load", "store"]);
});

test("indices that count are a view, and any others a gather", () => {
  const indexed = (row: (i: Tile, m: Tile) => Tile): string[] =>
    opsOf((x, out, m) => {
      for (const [i, j] of T.parallel([8, 64])) out.at(i, j).set(x.at(row(i, m), j));
    });
  expect(indexed((i, m) => m.add(i).sub(1))).toEqual(["load", "store"]);
  expect(indexed((i, m) => m.sub(i))).toContain("gather");
});

const everyOp = kernelOf((x, out, m) => {
  const rows = T.shared(x.tile([m, 0], [64, 64]), { fill: Number.NEGATIVE_INFINITY });
  const sum = T.fragment(T.gemm(rows, rows, { split: "rows" }));
  T.if(m.gt(0), () => sum.set(T.gemm(rows, rows, { add: sum })));
  for (const [i, j] of T.parallel([64, 64])) out.at(j, i).set(sum.at(i, j));
}).withOptions({ fastMath: true });

test("both levels print and parse back, and the parsed tile level lowers alike", () => {
  const [tileText, blockText] = [everyOp.trace(target), everyOp.program(target)].map((program) =>
    print(program, { locations: true }),
  );
  for (const op of ["tile.copy", "tile.gemm", "tile.parallel", "flow.variable"]) expect(tileText).toContain(op);
  expect(print(block.parseProgram(blockText), { locations: true })).toBe(blockText);
  const parsed = parseProgram(tileText);
  expect(print(parsed, { locations: true })).toBe(tileText);
  lowerToBlockLevel(parsed);
  const anonymous = (text: string): string => text.replace(/%\w+/g, "%");
  expect(anonymous(print(parsed, { locations: true }))).toBe(anonymous(blockText));
});

test("the verifier refuses tile ops whose shapes do not fit", () => {
  const text = (op: string): string => `
    block.program {version = 1, symbol = "k", parameters = [], sizes = []} do {
      block.grid {warps = 4} do {
        %one = arith.constant {value = 1} : f16
        %a = arith.splat %one : tile<16x8xf16>
        ${op}
      }
    }`;
  expect(() => parseProgram(text("%c = tile.gemm %a, %a : tile<16x8xf32>"))).toThrow(
    "16×8 cannot be multiplied by 16×8",
  );
  expect(() => parseProgram(text("tile.copy %a, %a"))).toThrow("expected a window");
});
