import { activations } from "./operators/activations.ts";
import { arithmetic } from "./operators/arithmetic.ts";
import { attention } from "./operators/attention.ts";
import { constants } from "./operators/constants.ts";
import { control } from "./operators/control.ts";
import { convolutions } from "./operators/convolutions.ts";
import { indexing } from "./operators/indexing.ts";
import { fusedAttention } from "./operators/microsoft/attention.ts";
import { fused } from "./operators/microsoft/fused.ts";
import { fusedQuantised } from "./operators/microsoft/quantised.ts";
import { norms, rmsNormalization } from "./operators/norms.ts";
import type { OperatorTable } from "./operators/operator.ts";
import { products } from "./operators/products.ts";
import { quantisation } from "./operators/quantisation.ts";
import { random } from "./operators/random.ts";
import { reductions } from "./operators/reductions.ts";
import { selections } from "./operators/selections.ts";
import { linearAttention } from "./operators/sequences/linear-attention.ts";
import { recurrent } from "./operators/sequences/recurrent.ts";
import { signals } from "./operators/sequences/signals.ts";
import { shapes } from "./operators/shapes.ts";
import { regions } from "./operators/vision/regions.ts";
import { resampling } from "./operators/vision/resampling.ts";

const inDomain = (domain: string, table: OperatorTable): OperatorTable =>
  Object.fromEntries(Object.entries(table).map(([name, operator]) => [`${domain}.${name}`, operator]));

export const families: Readonly<Record<string, OperatorTable>> = {
  "constants and casts": constants,
  "arithmetic and logic": arithmetic,
  activations,
  shapes,
  indexing,
  reductions,
  norms,
  products,
  "convolutions and pools": convolutions,
  resampling: { ...resampling, ...regions },
  attention,
  recurrences: { ...recurrent, ...linearAttention },
  selections,
  signals,
  "random numbers": random,
  quantisation,
  "control and sequences": control,
  "ONNX Runtime's": { SimplifiedLayerNormalization: rmsNormalization },
  "ONNX Runtime's, in `com.microsoft`": inDomain("com.microsoft", { ...fusedAttention, ...fused, ...fusedQuantised }),
};

export const operators: OperatorTable = Object.assign({}, ...Object.values(families));
