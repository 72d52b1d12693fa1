/** The tensor cores, and the instructions that feed them. Section names are those of the PTX ISA manual. */

import { arithmetic, type Builder, bf16, f8e4m3, f8e5m2, f16, f32, i8, u8, Value } from "@core/ir";
import {
  Layout,
  type MatrixMove,
  type MmaInstruction,
  range,
  type SharedOperand,
  Spread,
  type SynchronousIssue,
} from "@dialect/gpu-layout";
import * as cuda from "./ops.ts";
import { renewed } from "./renewal.ts";

const [row, column] = [0, 1];

/** "Matrix Fragments for mma.m16n8k16": a lane holds `run` neighbours, four lanes span a row, and eight rows a warp. */
const quads = (shape: readonly number[], along: number, run: number): Spread =>
  new Spread(shape)
    .along("register", along, run)
    .along("lane", along, 4)
    .along("lane", 1 - along, 8);

/** The accumulator of mma.sync with one warp, and of wgmma with four: 16 rows a warp. */
export const accumulatorFragment = (n: number, warps: number): Layout =>
  quads([16 * warps, n], column, 2)
    .along("register", row, 2)
    .along("warp", row, warps)
    .fill("register", [column]);

/** `run` is how many elements one 32-bit register holds. */
export const aFragment = (run: number, warps: number): Layout =>
  quads([16 * warps, 8 * run], column, run)
    .along("register", row, 2)
    .along("warp", row, warps)
    .fill("register", [column]);

export const bFragment = (run: number): Layout => quads([8 * run, 8], row, run).fill("register", [row]);

/** The element types that one form of an instruction takes. Every form steps 32 bytes along K. */
export interface Factors extends Pick<MmaInstruction, "elements" | "precision"> {
  readonly suffix: string;
}

export const halves: Factors = { suffix: "", elements: [f16, bf16] };
export const tf32: Factors = { suffix: ".tf32", elements: [f32], precision: "tf32" };
export const int8: Factors = { suffix: ".int8", elements: [i8, u8] };
export const fp8: Factors = { suffix: ".fp8", elements: [f8e4m3, f8e5m2] };

export function mmaSync({ suffix, ...factors }: Factors): MmaInstruction {
  const run = cuda.perRegister(factors.elements[0]);
  return {
    name: `mma.sync${suffix}`,
    ...factors,
    warps: 1,
    m: 16,
    k: 8 * run,
    n: { step: 8, most: 8 },
    a: aFragment(run, 1),
    accumulator: (n) => accumulatorFragment(n, 1),
    issue: {
      kind: "synchronous",
      b: bFragment(run),
      multiply: (builder, a, b, accumulator, positions) => builder.value(cuda.Mma, { a, b, accumulator, positions }),
    },
  };
}

/** Turing's steps 16 bytes along K, so its fragments are the first registers of mma.sync's. With bytes it has only 8 rows. */
function halfMma(factors: Factors, m: 8 | 16): MmaInstruction {
  const [whole, run] = [mmaSync(factors), cuda.perRegister(factors.elements[0])];
  const rowsOf = (width: number, run: number): Layout => quads([m, width], column, run).fill("register", [row]);
  return {
    ...whole,
    m,
    k: 4 * run,
    a: rowsOf(4 * run, run),
    accumulator: () => rowsOf(8, 2),
    issue: { ...(whole.issue as SynchronousIssue), b: quads([4 * run, 8], row, run).fill("register", [row]) },
  };
}

/** "Matrix Fragments for mma.m16n8k8", and "for mma.m8n8k16". */
export const turingMmas: readonly MmaInstruction[] = [halfMma({ ...halves, elements: [f16] }, 16), halfMma(int8, 8)];

/** "Matrix Descriptor Format": the mode in bits 62 and 63, by the swizzle's width. */
const swizzleModes: Readonly<Record<number, bigint>> = { 128: 1n, 64: 2n, 32: 3n };

/**
 * Addresses and offsets count 16 bytes. The stride offset (bits 32 to 45) leads from eight rows of a panel to the next
 * eight. The leading offset (bits 16 to 29) leads to the next panel, which one instruction reaches only along M or N.
 */
export function descriptor(builder: Builder, { matrix, offset }: SharedOperand, version = 0n): Value {
  const { address, kMajor, swizzleBytes, panelBytes } = matrix;
  const leading = kMajor ? 1 : panelBytes / 16;
  const bits =
    (swizzleModes[swizzleBytes] << 62n) | (BigInt((8 * swizzleBytes) / 16) << 32n) | (BigInt(leading) << 16n) | version;
  return arithmetic(builder).add(builder.value(cuda.MatrixDescriptor, { address, bits }), offset / 16);
}

export function wgmma({ suffix, ...factors }: Factors): MmaInstruction {
  const run = cuda.perRegister(factors.elements[0]);
  return {
    name: `wgmma${suffix}`,
    ...factors,
    warps: 4,
    m: 64,
    k: 8 * run,
    // The hardware steps by 8, but a panel of 8 columns is too narrow to swizzle.
    n: { step: 16, most: 256 },
    a: aFragment(run, 4),
    accumulator: (n) => accumulatorFragment(n, 4),
    issue: {
      kind: "asynchronous",
      sums: "in registers",
      transposes: cuda.canTranspose(factors.elements[0]),
      begin: (builder) => builder.create(cuda.WgmmaFence, {}),
      multiply: (builder, a, b, accumulator, n, positions) =>
        builder.value(cuda.Wgmma, {
          a: a instanceof Value ? a : descriptor(builder, a),
          b: descriptor(builder, b),
          accumulator,
          positions,
          n,
          element: b.matrix.element,
          transposeA: !(a instanceof Value || a.matrix.kMajor),
          transposeB: !b.matrix.kMajor,
        }),
      commit: (builder) => builder.create(cuda.WgmmaCommit, {}),
      keepOrder: (builder, next = []) =>
        builder.create(cuda.KeepOrder, {
          computed: next.map((operand) => descriptor(builder, operand)),
        }),
      leftFactor: renewed,
      wait: (builder, pending) => builder.create(cuda.WgmmaWait, { pending }),
    },
  };
}

/**
 * "Matrix fragments for multiply-accumulate operation with sparse matrix A", with the selector 0. A lane's register is two words of
 * positions. For 16 bits they are of two rows, and two lanes of a quad serve. For 8 bits they are of one row, and all four do.
 */
function positionsFragment(bits: number, warps: number): Layout {
  const atom = new Layout([16, 32 / bits], {
    register: [{ radix: 2, basis: bits === 16 ? [8, 0] : [0, 1] }],
    lane: [
      ...(bits === 16
        ? [
            [0, 1],
            [0, 0],
          ]
        : [
            [8, 0],
            [0, 2],
          ]),
      [1, 0],
      [2, 0],
      [4, 0],
    ].map((basis) => ({ radix: 2, basis })),
  });
  return new Spread([16 * warps, 32 / bits], atom).along("warp", row, warps).fill("register", []);
}

/** The form with 2:4 sparsity. It steps twice as far along K for the same registers of A. */
export function sparseForm(dense: MmaInstruction): MmaInstruction {
  const { name, elements, k, warps, issue } = dense;
  const run = cuda.perRegister(elements[0]);
  return {
    ...dense,
    name: name.replace(/^mma\.sync|^wgmma/, "$&.sp"),
    k: 2 * k,
    positions: positionsFragment(elements[0].bits, warps),
    issue: issue.kind === "synchronous" ? { ...issue, b: quads([2 * k, 8], row, run).fill("register", [row]) } : issue,
  };
}

/** A row is 16 bytes: one register in each of four lanes. */
const rowInQuad = (elementBits: number): MatrixMove["alongRow"] => [
  ...range(Math.log2(32 / elementBits)).map((bit) => ["register", bit] as const),
  ["lane", 0],
  ["lane", 1],
];
const quadInWarp: MatrixMove["alongRow"] = [
  ["lane", 2],
  ["lane", 3],
  ["lane", 4],
];

const matrixMove = (elementBits: number, transposed: boolean, canStore: boolean): MatrixMove => ({
  elementBits,
  alongRow: transposed ? quadInWarp : rowInQuad(elementBits),
  acrossRows: transposed ? rowInQuad(elementBits) : quadInWarp,
  mostMatrices: 4,
  load: (builder, address, matrices, element) =>
    builder.value(cuda.Ldmatrix, { address, matrices: matrices as 1 | 2 | 4, transposed, element }),
  store: canStore
    ? (builder, address, value) => builder.create(cuda.Stmatrix, { address, value, transposed })
    : undefined,
});

/** ldmatrix, with stmatrix where the architecture has it. It moves units of 16 bits, so it can transpose no others. */
export const matrixMoves = (canStore: boolean): MatrixMove[] => [
  ...[false, true].map((transposed) => matrixMove(16, transposed, canStore)),
  ...[8, 32].map((elementBits) => matrixMove(elementBits, false, false)),
];
