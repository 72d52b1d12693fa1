import { activations } from "./activations.ts";
import { arithmetic } from "./arithmetic.ts";
import { attention } from "./attention.ts";
import { constants } from "./constants.ts";
import { control } from "./control.ts";
import { convolutions } from "./convolutions.ts";
import { fused } from "./fused.ts";
import { fusedAttention } from "./fused-attention.ts";
import { fusedQuantised } from "./fused-quantised.ts";
import { indexing } from "./indexing.ts";
import { linearAttention } from "./linear-attention.ts";
import { norms, rmsNormalization } from "./norms.ts";
import type { OperatorTable } from "./operator.ts";
import { products } from "./products.ts";
import { quantisation } from "./quantisation.ts";
import { random } from "./random.ts";
import { recurrent } from "./recurrent.ts";
import { reductions } from "./reductions.ts";
import { regions } from "./regions.ts";
import { resampling } from "./resampling.ts";
import { selections } from "./selections.ts";
import { shapes } from "./shapes.ts";
import { signals } from "./signals.ts";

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
