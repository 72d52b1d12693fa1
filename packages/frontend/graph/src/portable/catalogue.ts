/**
 * What a `.tw` file of version 2 holds: a model's blueprints for the ranges of its sizes, their builds, and each program and each
 * weight once. Blobs, programs, buffers, kernels and checks go by their numbers.
 *
 * This is a format that users keep. A change that an older reader would misread needs a new version.
 */
import { type DTypeName, dtypes } from "@core/ir";
import { kernelPlanShape, reportSchema } from "@core/runtime";
import * as z from "zod";
import type { PlainSum } from "./plain.ts";

const count = z.int().nonnegative();
const counts = z.array(count);
const type = z.strictObject({ $type: z.enum(Object.keys(dtypes) as DTypeName[]) });

const sum: z.ZodType<PlainSum> = z.lazy(() =>
  z.array(z.tuple([z.number()], z.union([count, z.tuple([sum, z.int().positive()])]))),
);
const free = z.strictObject({ $size: sum });
const size = z.union([z.number(), free]);
const sizes = z.array(size);
const guards = z.strictObject({ $map: z.array(z.tuple([free, z.enum(["required", "preferred"])])) });

const port = z.strictObject({
  name: z.string(),
  dtype: type,
  shape: z.array(z.union([count, z.string()])).optional(),
});

const launch = z.strictObject({
  kernel: count,
  reads: counts,
  writes: counts,
  checks: counts,
  preloads: z.array(z.strictObject({ to: count, from: count.optional() })),
});

const arena = z.array(z.strictObject({ buffer: count, bytes: size, above: counts }));

const blueprint = z.strictObject({
  scope: z.strictObject({
    sources: z.array(z.strictObject({ input: count, axis: count, offset: z.int(), step: z.int().positive() })),
    shapes: z.array(sizes),
    guards,
  }),
  settled: z.tuple([]),
  lifted: z.tuple([]),
  buffers: z.array(z.strictObject({ dtype: type, shape: sizes, bytes: size })),
  inputs: counts,
  outputs: z.array(z.strictObject({ name: z.string(), buffer: count })),
  weights: z.array(
    z.strictObject({ buffer: count, recipe: z.string(), isConstant: z.boolean(), launch: launch.optional() }),
  ),
  prelude: z.array(launch),
  tables: arena,
  steps: z.array(launch),
  arena,
  aliases: z.array(z.tuple([count, count])),
  kernelCount: count,
  checks: z.array(
    z.strictObject({
      subject: z.string().optional(),
      location: z.strictObject({ file: z.string(), line: count, column: count }).optional(),
      extent: size.optional(),
    }),
  ),
  asserts: z.literal(false),
});

const build = z.strictObject({
  guards,
  args: z.array(z.strictObject({ slot: count, dtype: type, shape: sizes, strides: sizes, offset: size })),
  sizes,
  scratch: size.optional(),
  program: count,
});

const program = z.strictObject({
  blob: count,
  report: reportSchema,
  kernels: z.array(kernelPlanShape(type)),
  /** Block text that has only the host's ops. Its arguments, and then its results, are the values that launches name. */
  host: z.string(),
  launches: z.array(z.strictObject({ blocks: count, values: counts })),
});

export const catalogueSchema = z.strictObject({
  name: z.string(),
  inputs: z.array(port),
  outputs: z.array(port),
  ranges: z.array(z.strictObject({ name: z.string(), min: count, max: count })),
  /** Of the largest shape. */
  report: reportSchema,
  /** With the builds of each of its kernels. */
  blueprints: z.array(z.strictObject({ blueprint, builds: z.array(z.array(build)) })),
  programs: z.array(program),
  constants: z.array(z.strictObject({ recipe: z.string(), blob: count })),
});

export type Catalogue = z.output<typeof catalogueSchema>;
