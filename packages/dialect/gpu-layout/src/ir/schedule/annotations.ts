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
