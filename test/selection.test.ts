/** What is refused of selection, assembly and the rarer products. Their results are in test/cases. */
import { whyNoNvrtc } from "@backend/cuda";
import { whyNoHiprtc } from "@backend/hip";
import { alignedVariant, formatReport } from "@core/runtime";
import { bf16, cpu, f4e2m1, f8e8m0, f16, f32, i8, i32, kernel, T, Tensor, u16 } from "tilewright";
import { compressSparse, sparseMatmul } from "tilewright/kernels";
import { expect, test } from "vitest";
import { backendFor } from "../packages/tilewright/src/backends.ts";

const ones = (dtype, ...shape) => T.full(dtype, shape, 1);
const same = (x) => x;

test.each([
  ["takes a JavaScript integer from 1 to 8, not 9", () => T.topK(ones(f32, 8), 9)],
  ["last extent is a power of two", () => T.sort([ones(f32, 6), ones(i32, 6)])],
  ["T.histogram counts integers", () => T.histogram(ones(f32, 8), 4)],
  ["takes a list of tiles, a text and a meaning", () => T.asm([ones(f32, 8)], { ptx: "mov.b32 $0, $1;" })],
  ["names $2, and its results and operands are $0 to $1", () => T.asm([ones(f32, 8)], { ptx: "$2", meaning: same })],
  ["16, 32 or 64 bits, not i8", () => T.asm([ones(i8, 8)], { ptx: "", meaning: same })],
  ["is no batch of 3 matrices", () => T.gemm(ones(f16, 3, 16, 16), ones(f16, 2, 16, 16))],
  ["the scales of one at least", () => T.scaledGemm(ones(bf16, 16, 32), ones(f4e2m1, 32, 16), {})],
  ["positions of [m, k / 16] in u16", () => T.sparse(ones(f16, 16, 16), ones(u16, 16, 1))],
  ["divides the terms", () => T.scaledGemm(ones(bf16, 16, 32), ones(f4e2m1, 32, 16), { bScales: ones(f8e8m0, 3, 16) })],
])("refused: %s", (reason, body) => {
  const refused = kernel("refused", {}, () => {
    for (const _ of T.grid([1])) body();
  });
  expect(() => refused({}, cpu)).toThrow(reason);
});

const misspelt = kernel("misspelt", { x: T.inout(f32, [128]) }, ({ x }) => {
  for (const _ of T.grid([1])) {
    const good = T.asm([x], { ptx: "mov.b32 $0, $1;", amdgcn: "v_mov_b32 $0, $1", meaning: same });
    x.set(T.asm([good], { ptx: "move.b32 $0, $1;", amdgcn: "v_move_b32 $0, $1", meaning: same }));
  }
});

for (const [name, whyNot] of [
  ["sm_90a", whyNoNvrtc()],
  ["gfx942", whyNoHiprtc()],
]) {
  test.skipIf(whyNot)(`assembly that the compiler for ${name} rejects is refused at its own line`, () => {
    const backend = backendFor(name);
    const target = backend.target(name);
    const generated = backend.generate(misspelt.program(target), alignedVariant(misspelt.signature), target);
    expect(() => backend.report(generated, target)).toThrow(
      /rejects this assembly.*selection\.test\.ts.*\[good\].*(Not a name of any known instruction|invalid instruction)/s,
    );
  });
}

test("weights that are not 2:4 are refused at the line of the call", () => {
  const weights = Tensor.from(f16, [4, 32], (at) => Number(at % 4 < 2 || at === 70), cpu);
  expect(() => compressSparse()({ weights }).values.toArray()).toThrow(/not 2:4 sparse.*selection\.test\.ts/s);
});

test.skipIf(whyNoNvrtc()).each([
  ["sm_90a", "the product uses wgmma.sp"],
  ["sm_80", "the product uses mma.sync.sp"],
  ["sm_75", "is expanded, since sm_75 has no sparse products of f16"],
])("a sparse product compiles for %s, where %s", (name, note) => {
  const [backend, multiply] = [backendFor(name), sparseMatmul({ bm: 32, bn: 64 })];
  const target = backend.target(name);
  const generated = backend.generate(multiply.program(target), alignedVariant(multiply.signature), target);
  expect(formatReport(backend.report(generated, target))).toContain(note);
});
