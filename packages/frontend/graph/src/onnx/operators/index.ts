import { activations } from "./activations.ts";
import { arithmetic } from "./arithmetic.ts";
import { attention } from "./attention.ts";
import { constants } from "./constants.ts";
import { control } from "./control.ts";
import { convolutions } from "./convolutions.ts";
import { indexing } from "./indexing.ts";
import { norms } from "./norms.ts";
import type { OperatorTable } from "./operator.ts";
import { products } from "./products.ts";
import { quantisation } from "./quantisation.ts";
import { reductions } from "./reductions.ts";
import { resampling } from "./resampling.ts";
import { shapes } from "./shapes.ts";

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
  resampling,
  attention,
  quantisation,
  "control and sequences": control,
};

export const operators: OperatorTable = Object.assign({}, ...Object.values(families));
