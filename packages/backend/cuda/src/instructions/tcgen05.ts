/** Blackwell's tensor cores, and their memory. Section names are those of the PTX ISA manual. */
import { attribute, type DType, type DTypeName, defineOp, f8e4m3, isFloat, ordered, u8, u64, Value } from "@core/ir";
import { type Layout, type MmaInstruction, Spread, type TensorMemory, thread } from "@dialect/gpu-layout";
import { accumulatorFragment, aFragment, descriptor, type Factors } from "./matrix.ts";
import { canTranspose, perRegister } from "./ops.ts";
import { type ScaledKind, scaledKindNames, scaledKinds } from "./scaled.ts";

const { boolean, count, dtype, integer, oneOf, optional } = attribute;

/** Set for .cta_group::2. */
const paired = optional(boolean);

/** tcgen05.alloc, which writes the address to shared memory at `place`, and then tcgen05.relinquish_alloc_permit. */
export const Alloc = defineOp("cuda.tcgen05_alloc", {
  operands: { place: "one" },
  attributes: { columns: count, paired },
  effects: ordered,
});

export const Dealloc = defineOp("cuda.tcgen05_dealloc", {
  operands: { address: "one" },
  attributes: { columns: count, paired },
  effects: ordered,
});

/** tcgen05.ld.16x256b, as often as it takes for the columns. */
export const Ld = defineOp("cuda.tcgen05_ld", {
  operands: { address: "one" },
  attributes: { columns: count, element: dtype },
  results: ({ columns, element }) => [new thread.VectorType(element, columns / 2)],
  effects: ordered,
});

/** tcgen05.st, as often as it takes for the registers. */
export const St = defineOp("cuda.tcgen05_st", {
  operands: { address: "one", value: "one" },
  attributes: { shape: oneOf("16x128b", "16x256b", "32x32b") },
  effects: ordered,
});

export const Wait = defineOp("cuda.tcgen05_wait", { attributes: { of: oneOf("ld", "st") }, effects: ordered });

/** tcgen05.fence::before_thread_sync or ::after_thread_sync */
export const Fence = defineOp("cuda.tcgen05_fence", {
  attributes: { side: oneOf("before", "after") },
  effects: ordered,
});

/** tcgen05.mma. `a` is a descriptor or an address in tensor memory, as the scales are, and `idesc` the instruction descriptor. */
export const Mma = defineOp("cuda.tcgen05_mma", {
  operands: { sums: "one", a: "one", b: "one", aScales: "optional", bScales: "optional" },
  attributes: {
    kind: oneOf("f16", "tf32", "f8f6f4", "i8", ...scaledKindNames),
    idesc: integer,
    accumulates: boolean,
    paired,
  },
  verify: ({ b }) => b.type !== u64 && "b is a descriptor",
  effects: ordered,
});

/** tcgen05.commit, to an mbarrier. With `ranks`, to the one at that address in each block whose bit is set there. */
export const Commit = defineOp("cuda.tcgen05_commit", {
  operands: { barrier: "one", ranks: "optional" },
  attributes: { paired },
  effects: ordered,
});

export const ops = [Alloc, Dealloc, Ld, St, Wait, Fence, Mma, Commit] as const;

type Kind = Parameters<typeof Mma.create>[0]["kind"];

/** "Instruction descriptor": each type's kind, and its code in that. */
const formats: Readonly<Partial<Record<DTypeName, readonly [Kind, number]>>> = {
  f16: ["f16", 0],
  bf16: ["f16", 1],
  f32: ["tf32", 2],
  f8e4m3: ["f8f6f4", 0],
  f8e5m2: ["f8f6f4", 1],
  u8: ["i8", 0],
  i8: ["i8", 1],
};

function instructionOf(element: DType, [m, n]: readonly number[], [transposeA, transposeB]: readonly boolean[]) {
  const [kind, format] = formats[element.name] as readonly [Kind, number];
  const types = ((isFloat(element) ? 1 : 2) << 4) | (format << 7) | (format << 10);
  return { kind, idesc: types | (+transposeA << 15) | (+transposeB << 16) | ((n >> 3) << 17) | ((m >> 4) << 24) };
}

/** The same for the kinds with scales. `byte` is the "Scale Factor Data ID" of both factors. */
function scaledInstructionOf(kind: ScaledKind, element: DType, [m, n]: readonly number[], byte: number) {
  const [format, hasPowers] = [element === f8e4m3 ? 0 : 1, scaledKinds[kind].element === u8];
  const types = (format << 7) | (format << 10) | (+hasPowers << 23);
  return { kind, idesc: types | (byte << 4) | (byte << 29) | ((n >> 3) << 17) | ((m >> 7) << 27) };
}

/** "Shared memory descriptor": it is wgmma's, but for this bit. */
const version = 1n << 46n;

const [row, column] = [0, 1];

const lanesMoved = 16;

interface Form {
  readonly name: string;
  readonly m: 64 | 128;
  readonly warps: 4 | 8;
}

/**
 * The best first. A move takes 16 lanes, so two warps can divide the quarter that both reach, and eight then share one instruction.
 * With 64 rows, half of the tensor core is idle.
 */
export const tcgen05Forms: readonly Form[] = [
  { name: "tcgen05", m: 128, warps: 4 },
  { name: "tcgen05.w8", m: 128, warps: 8 },
  { name: "tcgen05.m64", m: 64, warps: 4 },
];

export function tcgen05(
  { suffix, ...factors }: Factors,
  { name, m, warps }: Form,
  scaled?: ScaledKind,
): MmaInstruction {
  const run = perRegister(factors.elements[0]);
  // A thread's registers are those of mma.sync's fragments, in which tcgen05.ld and tcgen05.st give them.
  const heldBy = (columns: number, neighbours: number): Layout => {
    const inFourWarps = new Spread([m, columns])
      .along("register", column, neighbours)
      .along("lane", column, 4)
      .along("lane", row, 8)
      .along("register", row, m / 32)
      .along("warp", row, 4)
      .fill("register", [column]);
    if (warps === 4) return inFourWarps;
    const registers = inFourWarps.digits("register");
    const upperLanes = registers.filter(({ basis }) => basis[row] === lanesMoved);
    return inFourWarps
      .withDigits(
        "register",
        registers.filter((digit) => !upperLanes.includes(digit)),
      )
      .withDigits("warp", [...inFourWarps.digits("warp"), ...upperLanes]);
  };
  return {
    name: `${name}${suffix}`,
    ...factors,
    warps,
    m,
    k: 8 * run,
    n: { step: 16, most: 256 },
    a: heldBy(8 * run, run),
    accumulator: (n) => heldBy(n, 2),
    issue: {
      kind: "asynchronous",
      sums: "in tensor memory",
      transposes: canTranspose(factors.elements[0]),
      multiply(builder, { a, b, sums, n, accumulates, scales, paired }) {
        const transposes = [!(a instanceof Value || a.matrix.kMajor), !b.matrix.kMajor];
        const [left, right] = [a, b].map((each) => (each instanceof Value ? each : descriptor(builder, each, version)));
        builder.create(Mma, {
          sums,
          a: left,
          b: right,
          aScales: scales?.a,
          bScales: scales?.b,
          accumulates,
          paired,
          ...(scaled && scales
            ? scaledInstructionOf(scaled, b.matrix.element, [m, n], scales.byte)
            : instructionOf(b.matrix.element, [paired ? 2 * m : m, n], transposes)),
        });
      },
    },
  };
}

/** "Block Scaling for tcgen05.mma": each warp's lanes of tensor memory have a copy of all the scales. */
export function scaledTcgen05(kind: ScaledKind): MmaInstruction {
  const { element, count, ...factors } = scaledKinds[kind];
  const heldBy = (shape: number[], along: number) =>
    new Spread(shape)
      .along("register", 1 - along, count)
      .along("lane", along, 32)
      .along("warp", undefined, 4)
      .fill("register", [along]);
  return {
    ...tcgen05(factors, tcgen05Forms[0], kind),
    n: { step: 32, most: 256 },
    scales: { element, count, a: heldBy([128, count], row), b: (n) => heldBy([count, n], column) },
  };
}

/** "Tensor Memory", and "Tensor Memory Addressing". */
export const tensorMemory: TensorMemory = {
  columns: { least: 32, most: 512 },
  lanes: 128,
  lanesOfWarp: 32,
  lanesMoved,
  laneStride: 2 ** 16,
  allocate: (builder, place, columns, paired) => builder.create(Alloc, { place, columns, paired }),
  free: (builder, address, columns, paired) => builder.create(Dealloc, { address, columns, paired }),
  widestMove: 64,
  sums: (columns) => accumulatorFragment(columns, 1),
  loadSums: (builder, address, columns, element) => builder.value(Ld, { address, columns, element }),
  storeSums: (builder, address, value) => builder.create(St, { address, value, shape: "16x256b" }),
  factor: (element) => aFragment(perRegister(element), 1),
  storeFactor: (builder, address, value) => builder.create(St, { address, value, shape: "16x128b" }),
  scaleColumns: 4,
  storeScales: (builder, address, value) => builder.create(St, { address, value, shape: "32x32b" }),
  awaitMoves: (builder, kind) => builder.create(Wait, { of: kind === "loads" ? "ld" : "st" }),
  fence: (builder, side) => builder.create(Fence, { side }),
  commit: (builder, barrier, ranks, paired) => builder.create(Commit, { barrier, ranks, paired }),
  // "Matrix Shape": that of i8, whose steps are the longest.
  pairs: { step: 32, most: 256 },
};
