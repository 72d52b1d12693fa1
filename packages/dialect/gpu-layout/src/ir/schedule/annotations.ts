/** What one pass of the schedule has found, for a later one. None changes what its op computes. */
import { attribute, defineAnnotation } from "@core/ir";

/** On an op that fills a channel. `planChannels` sets it, and the op then moves to the producer's warps, or an iteration ahead. */
export const produces = defineAnnotation("produces", attribute.boolean);

/** On a load that `prefetch` has issued for a later iteration. */
export const loadsAhead = defineAnnotation("ahead", attribute.boolean);

/** On the loop of a persistent kernel over its points, which share no element of a tensor. */
export const independent = defineAnnotation("independent", attribute.boolean);

/** On a loop whose last product `overlapProducts` has put off, to run beside the next iteration's arithmetic. */
export const overlapsArithmetic = defineAnnotation("overlapsArithmetic", attribute.boolean);

/** On a grid, and then its launch: each thread is kept to the registers that leave a multiprocessor room for so many blocks. */
export const residentBlocks = defineAnnotation("residentBlocks", attribute.count);

const { boolean, count, integer, record, string } = attribute;

/** On a launch: the columns of tensor memory that a block takes, and where in shared memory their address and its groups' barriers lie. */
export const tensorMemoryOf = defineAnnotation<
  Readonly<Record<"columns" | "offset" | "groups", number> & { paired: boolean }>
>("tensorMemory", record({ columns: count, offset: integer, groups: integer, paired: boolean }));

/** On a role, or a launch that has none: each group's `width` of columns, from `first` on. So many groups lie `abreast` in the same ones. */
export const groupColumns = defineAnnotation<Readonly<Record<"first" | "width" | "abreast" | "groupWarps", number>>>(
  "groupColumns",
  record({ first: integer, width: count, abreast: count, groupWarps: count }),
);

/** On each op of an accumulator: its first column among its group's, and the products that it is laid out for. */
export const sumsPlace = defineAnnotation<{
  readonly column: number;
  readonly instruction: string;
  readonly width: number;
}>("sums", record({ column: integer, instruction: string, width: count }));

/** On a product: the first column of a left factor from registers. */
export const leftColumn = defineAnnotation("left", integer);

/** On a product with scales: the first column of the slots that its group's scales take in turn, and the width of one. */
export const scaleSlots = defineAnnotation<Readonly<Record<"column" | "width", number>>>(
  "scales",
  record({ column: integer, width: count }),
);

/**
 * On an op that uses tensor memory: whether its own loads and stores follow a fence after a sync. And on a product, whether the group
 * meets after a fence, and whether it must first wait for a barrier to end on, or for a slot for its scales.
 */
export const precautions = defineAnnotation<Readonly<Record<"fencesAfter" | "fencesBefore" | "drains", boolean>>>(
  "precautions",
  record({ fencesAfter: boolean, fencesBefore: boolean, drains: boolean }),
);
