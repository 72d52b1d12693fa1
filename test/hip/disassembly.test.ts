/** What a card would run: the instructions in the main loops, and those that each feature is there for. */
import { hipTargetNames } from "@backend/hip";
import { bf16, type DType, f8e4m3, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f32, i8, kernel, T, u8 } from "tilewright";
import { describe, expect, test } from "vitest";
import { accumulationCases } from "../cases/accumulation.ts";
import { typedMatmul } from "../cases/element-types.ts";
import {
  barriersWithLdsPending,
  cannotCompile,
  compileFor,
  type Disassembled,
  disassemble,
  loopAround,
  whyNoLlvm,
} from "./llvm.ts";
import { productsFor } from "./products.ts";
import { programOf, programsOfCase } from "./programs.ts";

const isProduct = ({ mnemonic }: Disassembled): boolean => /^v_(mfma|wmma)_/.test(mnemonic);

const matching = (code: readonly Disassembled[], pattern: RegExp): string[] => [
  ...new Set(code.map(({ mnemonic }) => mnemonic).filter((mnemonic) => pattern.test(mnemonic))),
];

const codeOf = async (subject: unknown, arch: string): Promise<Disassembled[]> =>
  disassemble((await compileFor(programOf(subject, arch), arch)).codeObject);

const rowSums = kernel("row_sums", { x: T.input(f32, [4, 256]), y: T.output(f32, [4, 1]) }, ({ x, y }) => {
  for (const _ of T.grid([1], { warps: 1 })) y.set(x.sum(1));
});

/** For each target, what multiplies some of the types. Each kind of fp8 is widened where the cores take the other. */
const instructions: Readonly<Record<string, readonly (readonly [DType, string])[]>> = {
  gfx90a: [
    [f32, "v_mfma_f32_16x16x4f32"],
    [i8, "v_mfma_i32_16x16x16i8"],
    [bf16, "v_mfma_f32_16x16x16bf16_1k"],
  ],
  gfx942: [
    [f8e4m3fnuz, "v_mfma_f32_16x16x32_fp8_fp8"],
    [f8e5m2fnuz, "v_mfma_f32_16x16x32_bf8_bf8"],
    [f8e4m3, "v_mfma_f32_16x16x16_f16"],
    [f32, "v_mfma_f32_16x16x4_f32"],
    [i8, "v_mfma_i32_16x16x32_i8"],
    [bf16, "v_mfma_f32_16x16x16_bf16"],
  ],
  gfx950: [
    [f8e4m3, "v_mfma_f32_16x16x32_fp8_fp8"],
    [f8e4m3fnuz, "v_mfma_f32_16x16x32_f16"],
    [i8, "v_mfma_i32_16x16x64_i8"],
    [bf16, "v_mfma_f32_16x16x32_bf16"],
  ],
  gfx1100: [
    [u8, "v_wmma_i32_16x16x16_iu8"],
    [bf16, "v_wmma_f32_16x16x16_bf16"],
  ],
  gfx1201: [
    [f8e4m3, "v_wmma_f32_16x16x16_fp8_fp8"],
    [f8e5m2, "v_wmma_f32_16x16x16_bf8_bf8"],
    [i8, "v_wmma_i32_16x16x16_iu8"],
    [bf16, "v_wmma_f32_16x16x16_bf16"],
  ],
};

for (const arch of hipTargetNames) {
  describe.skipIf(whyNoLlvm || cannotCompile(arch))(`on ${arch}`, () => {
    test.each(productsFor(arch))(
      "$name multiplies and loads 128 bits in its main loop, with no scratch",
      async ({ subject, large }) => {
        const { codeObject, kernels } = await compileFor(programOf(subject, arch, large), arch);
        const code = await disassemble(codeObject);
        const loop = loopAround(code, code.findIndex(isProduct));
        expect(loop.filter(isProduct)).toEqual(code.filter(isProduct));
        expect(
          matching(loop, /^(buffer|global|flat)_(load|store)/).map((name) =>
            name.replace(/^\w+_load_(dwordx4|b128)$/, "wide"),
          ),
        ).toEqual(["wide"]);
        expect(matching(loop, /^ds_(read|load)_(u8|u16)/)).toEqual([]);
        expect(barriersWithLdsPending(code)).toEqual([]);
        expect([...kernels.values()]).toMatchObject([{ scratchBytes: 0 }]);
      },
    );

    test.each(instructions[arch].map(([dtype, mnemonic]) => ({ dtype, mnemonic })))(
      "$dtype.name is multiplied by $mnemonic",
      async ({ dtype, mnemonic }) => {
        const code = await codeOf(typedMatmul({ dtype }, { bytes: 64, bm: 32, bn: 32, warps: 1 }), arch);
        expect(matching(code, /^v_(mfma|wmma)_/)).toEqual([mnemonic]);
        // Its edges are known only at the launch, and still no load has a branch around it.
        expect(matching(code, /^(buffer|global|flat)_load/)).toEqual([expect.stringMatching(/^buffer_load/)]);
      },
    );

    test.each(accumulationCases.filter(({ name }) => name.startsWith("blocks and steps")))(
      "the LDS is waited for before each barrier when $name",
      async ({ run }) => {
        const [program] = await programsOfCase(run, arch);
        const code = await disassemble((await compileFor(program, arch)).codeObject);
        expect(matching(code, /^s_barrier/)).not.toEqual([]);
        expect(barriersWithLdsPending(code)).toEqual([]);
      },
    );

    test("a reduction crosses a row of 16 lanes by DPP", async () => {
      const code = await codeOf(rowSums, arch);
      expect(matching(code, /_dpp$/)).not.toEqual([]);
      expect(matching(code, /^ds_|permlane/)).toEqual([
        arch.startsWith("gfx9") ? "ds_bpermute_b32" : "v_permlanex16_b32",
      ]);
    });
  });
}
