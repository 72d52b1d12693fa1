/** Products with block scales. Section names are those of the PTX ISA manual. */
import { attribute, type Builder, type DType, defineOp, elementOf, f8e4m3, f8e5m2, u8, type Value } from "@core/ir";
import { Layout, type MmaInstruction, range, Spread, thread } from "@dialect/gpu-layout";
import { bFragment, type Factors, mmaSync } from "./matrix.ts";
import { readsShared } from "./ops.ts";

/** "Valid combinations of .scale_vec_size and .kind qualifier": the scales' type, and how many an instruction takes along K. */
export const scaledKinds = {
  mxf8f6f4: { suffix: ".mxfp8", elements: [f8e4m3, f8e5m2], element: u8, count: 1 },
  mxf4: { suffix: ".mxfp4", elements: [u8], element: u8, count: 2 },
  mxf4nvf4: { suffix: ".nvfp4", elements: [u8], element: f8e4m3, count: 4 },
} as const satisfies Record<string, Factors & { element: DType; count: number }>;

export type ScaledKind = keyof typeof scaledKinds;
export const scaledKindNames = Object.keys(scaledKinds) as ScaledKind[];

/** mma.sync.block_scale, with every selector 0. A u8 of a factor is two of e2m1. */
export const ScaledMma = defineOp("cuda.scaled_mma", {
  operands: { a: "one", b: "one", accumulator: "one", aScales: "one", bScales: "one" },
  attributes: { kind: attribute.oneOf(...scaledKindNames) },
  results: ({ accumulator }) => [accumulator.type],
  verify: ({ operands }) =>
    `${operands.map(({ type }) => thread.bytesOf(type) / 4)}` !== "4,2,4,1,1" &&
    "its operands have 4, 2, 4, 1 and 1 registers",
  effects: readsShared,
});

/** The bytes past those of the scales are not read. */
function filledWord(builder: Builder, scales: Value): Value {
  const indices = range(4).map((byte) => byte % thread.lengthOf(scales.type));
  return builder.value(thread.Pick, { sources: [scales], indices }, new thread.VectorType(elementOf(scales.type), 4));
}

const [row, column] = [0, 1];

/** "Block Scaling for mma.sync": the first two lanes of a quad give the scales of its two rows, and the first those of its column. */
export function scaledMmaSync(kind: ScaledKind): MmaInstruction {
  const { element, count, ...factors } = scaledKinds[kind];
  const alongK = (shape: number[], along: number): Spread => new Spread(shape).along("register", along, count);
  const lanes = [
    [8, 0],
    [0, 0],
    [1, 0],
    [2, 0],
    [4, 0],
  ].map((basis) => ({ radix: 2, basis }));
  const register = alongK([16, count], column).fill("register", []).digits("register");
  return {
    ...mmaSync(factors),
    scales: {
      element,
      count,
      a: new Layout([16, count], { register, lane: lanes }),
      b: () => alongK([count, 8], row).along("lane", undefined, 4).fill("lane", [column]),
    },
    issue: {
      kind: "synchronous",
      b: bFragment(4),
      multiply(builder, a, b, accumulator, ...scales) {
        const [aScales, bScales] = scales.map((each) => filledWord(builder, each));
        return builder.value(ScaledMma, { a, b, accumulator, aScales, bScales, kind });
      },
    },
  };
}
