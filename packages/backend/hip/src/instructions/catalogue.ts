/** Each family's matrix instructions with a result of 16 × 16, as its ISA manual and clang name them. */
import { bf16, type DType, f8e4m3, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f16, f32, i8, u8 } from "@core/ir";
import type { Family } from "../hardware/architecture.ts";

export interface MatrixInstruction {
  readonly mnemonic: string;
  readonly element: DType;
  readonly k: number;
  /** After `__builtin_amdgcn_`. */
  readonly builtin: string;
  /** The type in which the builtin takes a lane's factors. */
  readonly carrier: string;
}

const row = (element: DType, mnemonic: string, builtin: string, carrier: string): MatrixInstruction => ({
  ...{ element, mnemonic, builtin, carrier },
  k: Number(/16x16x(\d+)/.exec(mnemonic)?.[1]),
});

/** From CDNA 3 on, a builtin that is new is named as its instruction is. */
const mfma = (element: DType, name: string, carrier: string, builtin = name): MatrixInstruction =>
  row(element, `v_mfma_${name}`, `mfma_${builtin}`, carrier);

/** The mnemonics are the same for both kinds of 8-bit float. Which of them they mean is a matter of the family. */
const mfmaOfFloat8 = (e4m3: DType, e5m2: DType): MatrixInstruction[] => [
  mfma(e4m3, "f32_16x16x32_fp8_fp8", "long"),
  mfma(e5m2, "f32_16x16x32_bf8_bf8", "long"),
];

const sinceCdna3 = [
  mfma(f16, "f32_16x16x16_f16", "Native<_Float16, 4>", "f32_16x16x16f16"),
  mfma(bf16, "f32_16x16x16_bf16", "Native<short, 4>", "f32_16x16x16bf16_1k"),
  mfma(f32, "f32_16x16x4_f32", "float", "f32_16x16x4f32"),
  mfma(i8, "i32_16x16x32_i8", "long"),
];

/** `factors` is how many a lane gives. */
function wmma(factors: number, suffix: string, more: readonly (readonly [DType, string])[] = []): MatrixInstruction[] {
  const form = (element: DType, name: string, carrier: string): MatrixInstruction =>
    row(element, `v_wmma_${name}`, `wmma_${name}_${suffix}`, carrier);
  const words = `Native<int, ${factors / 4}>`;
  return [
    form(f16, "f32_16x16x16_f16", `Native<_Float16, ${factors}>`),
    form(bf16, "f32_16x16x16_bf16", `Native<short, ${factors}>`),
    ...[i8, u8].map((element) => form(element, "i32_16x16x16_iu8", words)),
    ...more.map(([element, name]) => form(element, name, words)),
  ];
}

/** For each type, the deepest first. */
export const catalogue: Readonly<Record<Family, readonly MatrixInstruction[]>> = {
  cdna2: [
    mfma(f16, "f32_16x16x16f16", "Native<_Float16, 4>"),
    mfma(bf16, "f32_16x16x16bf16_1k", "Native<short, 4>"),
    mfma(f32, "f32_16x16x4f32", "float"),
    mfma(i8, "i32_16x16x16i8", "int"),
  ],
  cdna3: [...sinceCdna3, ...mfmaOfFloat8(f8e4m3fnuz, f8e5m2fnuz)],
  cdna4: [
    mfma(f16, "f32_16x16x32_f16", "Native<_Float16, 8>"),
    mfma(bf16, "f32_16x16x32_bf16", "Native<__bf16, 8>"),
    mfma(i8, "i32_16x16x64_i8", "Native<int, 4>"),
    ...sinceCdna3,
    ...mfmaOfFloat8(f8e4m3, f8e5m2),
  ],
  rdna3: wmma(16, "w32"),
  rdna4: wmma(8, "w32_gfx12", [
    [f8e4m3, "f32_16x16x16_fp8_fp8"],
    [f8e5m2, "f32_16x16x16_bf8_bf8"],
  ]),
};
