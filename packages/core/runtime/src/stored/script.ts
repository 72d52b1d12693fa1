/**
 * What a `.tw` file of version 1 holds: the machine code, what to do once, and what to do for each run. Shapes are fixed, so
 * grids and arguments are numbers, and nothing is left to compile or to evaluate.
 *
 * This is a format that users keep, and version 2 shares its plans of kernels and its reports.
 */
import { type DType, type DTypeName, dtypes } from "@core/ir";
import * as z from "zod";

const count = z.int().nonnegative();
const texts = z.array(z.string()).readonly();
const counts = z.array(count).readonly();

const dtype = z.codec(z.enum(Object.keys(dtypes) as DTypeName[]), z.custom<DType>(), {
  decode: (name) => dtypes[name],
  encode: ({ name }) => name,
});

/** As text, since JSON has no bigint, NaN, infinity or −0. */
const scalar = z.codec(
  z.string(),
  z.custom<number | bigint>((value) => typeof value !== "object"),
  {
    decode: (text) => (/^-?\d+n$/.test(text) ? BigInt(text.slice(0, -1)) : Number(text)),
    encode: (value) => (typeof value === "bigint" ? `${value}n` : Object.is(value, -0) ? "-0" : String(value)),
  },
);

/** A tensor in a buffer. Buffers, blobs and modules go by their numbers. */
const view = z.strictObject({
  buffer: count,
  dtype,
  shape: counts,
  strides: z.array(z.int()).readonly(),
  offset: count,
});

const command = z.discriminatedUnion("do", [
  z.strictObject({ do: z.literal("allocate"), buffer: count, bytes: count }),
  z.strictObject({ do: z.literal("free"), buffer: count }),
  z.strictObject({ do: z.literal("write"), buffer: count, offset: count, blob: count }),
  z.strictObject({ do: z.literal("fill"), buffer: count, offset: count, bytes: count, byte: count }),
  z.strictObject({ do: z.literal("copy"), buffer: count, offset: count, from: count, fromOffset: count, bytes: count }),
  z.strictObject({
    do: z.literal("launch"),
    module: count,
    kernel: count,
    blocks: count,
    values: z.array(z.union([view, scalar])),
  }),
]);

const parameterShape = <Type extends z.ZodType>(dtype: Type) =>
  z.discriminatedUnion("kind", [
    z.strictObject({ kind: z.literal("pointer") }),
    z.strictObject({ kind: z.literal("scalar"), dtype }),
    z.strictObject({
      kind: z.literal("descriptor"),
      axes: counts,
      box: counts,
      swizzleBytes: z.literal([0, 32, 64, 128]),
      im2col: z.record(z.enum(["lower", "upper", "steps"]), z.array(z.int()).length(2)).optional(),
    }),
  ]);

/** `dtype` is how a file writes an element type. */
export const kernelPlanShape = <Type extends z.ZodType>(dtype: Type) =>
  z.strictObject({
    name: z.string(),
    threads: count,
    sharedBytes: count,
    clusterSize: count,
    persistent: z.boolean(),
    early: z.boolean().optional(),
    registerLimit: count.optional(),
    notes: texts,
    parameters: z.array(parameterShape(dtype)).readonly(),
  });

const figure = count.nullable();
const kernelReport = z.object({
  name: z.string(),
  registers: figure,
  spillBytes: figure,
  stackBytes: figure,
  sharedBytes: count,
  threads: count,
  blocksPerSm: figure,
  vendorFigures: z.record(z.string(), z.number()).optional(),
  warnings: texts,
  notes: texts,
});

export const reportSchema = z.object({
  target: z.string(),
  scratchBytes: count,
  kernels: z.array(kernelReport).readonly(),
});

const port = z.strictObject({ name: z.string(), view });

export const scriptSchema = z.strictObject({
  name: z.string(),
  report: reportSchema,
  modules: z.array(z.strictObject({ blob: count, kernels: z.array(kernelPlanShape(dtype)).readonly() })),
  inputs: z.array(port),
  outputs: z.array(port),
  setUp: z.array(command),
  run: z.array(command),
});

export type Script = z.output<typeof scriptSchema>;
export type Command = z.output<typeof command>;
export type StoredView = z.output<typeof view>;
