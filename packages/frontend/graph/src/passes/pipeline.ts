/** The whole road from a graph to its kernels, in order. */

import { bf16, type DType, f16, type Pass, type PassOptions, Refusal, runPasses } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import type { GraphOp } from "../dialect/ops.ts";
import { findAttention } from "./attention/find-attention.ts";
import { skipHiddenKeys } from "./attention/hidden-keys.ts";
import { packHeads } from "./attention/pack-heads.ts";
import { orderAxes } from "./axis-order.ts";
import { foldIntoFilters } from "./batch-norm.ts";
import { unpackCodedTypes } from "./coded-types.ts";
import { fuseConcats } from "./concat.ts";
import { withoutLargeWeights } from "./fixed-values.ts";
import { useHalfPrecision } from "./half-precision.ts";
import { foldIndexArithmetic } from "./index-arithmetic.ts";
import { multiplyIntegers } from "./integer-products.ts";
import { keepWeightsNarrow } from "./narrow-weights.ts";
import { multiplyOuterProducts } from "./outer-products.ts";
import { type Fusion, outlineKernels } from "./outline-kernels.ts";
import { foldRequantising } from "./requantising.ts";
import { reshapeWork, settleSingleRows } from "./reshape-work.ts";
import { mergeSiblings } from "./siblings.ts";
import { simplify } from "./simplify.ts";
import { splitStridedRows } from "./strided-rows.ts";
import { packWeights } from "./weights/pack-weights.ts";
import { splitFloats } from "./weights/split-floats.ts";
import { storeTablesInOrder } from "./weights/tables-in-order.ts";

export interface GraphOptions {
  /** Rounds an f32 model's weights and activations to f16. Sums and arithmetic stay f32, and so do its inputs and outputs. A run in which a value passes 65,504 is rejected. */
  readonly fp16?: boolean;
  /** The same with bf16, which has the range of f32, and three bits fewer than f16. */
  readonly bf16?: boolean;
  /** Lets a card's products of f32 cut their factors to tf32, which has the range of f32 and the 11 bits of f16. */
  readonly tf32?: boolean;
  /** Allows approximate division and functions, as on a kernel. `fp16` and `bf16` turn it on by default. */
  readonly fastMath?: boolean;
}

export function halfTypeOf(options: GraphOptions): DType | undefined {
  if (options.fp16 && options.bf16) throw new Refusal("a model takes fp16 or bf16, and not both");
  return options.fp16 ? f16 : options.bf16 ? bf16 : undefined;
}

const usesFastMath = (options: GraphOptions): boolean => options.fastMath ?? halfTypeOf(options) !== undefined;

/** What decides how weights are stored. A graph that is optimised without it suits any target. */
type Traits = Partial<Pick<TargetInfo, "processor" | "tensorCoreLead">>;

export const traitsOf = ({ processor, tensorCoreLead }: Traits): Traits => ({ processor, tensorCoreLead });

interface Optimising extends GraphOptions, Traits {
  readonly onFusion?: (fusion: Fusion) => void;
}

const tidy = { name: "simplify-graph", run: simplify };

export const graphPasses: readonly Pass<Optimising, GraphOp>[] = [
  { name: "multiply-outer-products", run: multiplyOuterProducts },
  { name: "multiply-integers", run: multiplyIntegers },
  { name: "keep-weights-narrow", run: keepWeightsNarrow },
  { name: "unpack-coded-types", run: unpackCodedTypes },
  tidy,
  { name: "fold-index-arithmetic", run: foldIndexArithmetic },
  { name: "settle-single-rows", run: settleSingleRows },
  {
    name: "order-axes",
    run: (graph, options) => orderAxes(graph, !options.processor && halfTypeOf(options) !== undefined),
  },
  tidy,
  { name: "fold-into-filters", run: foldIntoFilters },
  { name: "fold-requantising", run: (graph, options) => usesFastMath(options) && foldRequantising(graph) },
  { name: "find-attention", run: findAttention },
  tidy,
  { name: "skip-hidden-keys", run: skipHiddenKeys },
  { name: "merge-siblings", run: mergeSiblings },
  { name: "fuse-concats", run: fuseConcats },
  { name: "split-strided-rows", run: (graph, { processor }) => processor ?? splitStridedRows(graph) },
  tidy,
  { name: "use-half-precision", run: (graph, options) => useHalfPrecision(graph, halfTypeOf(options)) },
  { name: "pack-heads", run: (graph, { processor }) => processor ?? packHeads(graph) },
  { name: "reshape-work", run: (graph, { processor, tf32 }) => reshapeWork(graph, processor !== undefined, tf32) },
  { name: "pack-weights", run: (graph, { processor }) => processor && packWeights(graph, processor) },
  { name: "store-tables-in-order", run: storeTablesInOrder },
  { name: "split-floats", run: (graph, { tensorCoreLead, tf32 }) => tf32 || splitFloats(graph, tensorCoreLead) },
  tidy,
  { name: "outline-kernels", run: (graph, { onFusion }) => outlineKernels(graph, onFusion) },
];

/** Changes the graph in place. What is left of it is constants and kernels. `again` makes the same graph anew, for a reproducer. */
export function optimiseGraph(graph: GraphOp, options: Optimising & PassOptions = {}, again?: () => GraphOp): GraphOp {
  const { fp16, bf16, tf32, fastMath } = options;
  const rerun = again && {
    pipeline: "graph",
    setting: { fp16, bf16, tf32, fastMath, ...traitsOf(options) },
    restart: () => withoutLargeWeights(again()),
  };
  runPasses(graph, graphPasses, options, options, rerun);
  return graph;
}
