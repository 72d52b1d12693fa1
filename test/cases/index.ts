import { accumulationCases } from "./accumulation.ts";
import { arithmeticCases } from "./arithmetic.ts";
import { atomicCases } from "./atomics.ts";
import type { Case } from "./case.ts";
import { codedCases } from "./coded.ts";
import { combiningCases } from "./combining.ts";
import { controlCases } from "./control.ts";
import { conversionCases } from "./conversions.ts";
import { defaultCases } from "./defaults.ts";
import { elementTypeCases } from "./element-types.ts";
import { fusedCases } from "./fused.ts";
import { kernelLibraryCases } from "./kernel-library.ts";
import { kernelCases } from "./kernels.ts";
import { languageCases } from "./language.ts";
import { libraryCases } from "./library.ts";
import { matmulCases } from "./matmul.ts";
import { messageCases } from "./messages.ts";
import { packedCases } from "./packed.ts";
import { pointerCases } from "./pointers.ts";
import { productMatrix } from "./product-matrix.ts";
import { productCases } from "./products.ts";
import { reorderingCases } from "./reordering.ts";
import { roleCases } from "./roles.ts";
import { scheduleCases } from "./schedules.ts";
import { selectionCases } from "./selection.ts";
import { shapeCases } from "./shapes.ts";
import { whileCases } from "./while.ts";

export type { Case };

export const caseLists: Readonly<Record<string, readonly Case[]>> = {
  matmul: matmulCases,
  kernels: kernelCases,
  fused: fusedCases,
  arithmetic: arithmeticCases,
  types: elementTypeCases,
  shapes: shapeCases,
  control: controlCases,
  while: whileCases,
  combining: combiningCases,
  reordering: reorderingCases,
  selection: selectionCases,
  products: productCases,
  atomics: atomicCases,
  messages: messageCases,
  language: languageCases,
  pointers: pointerCases,
  // A card has the time for more of the matrix than a simulator does.
  matrix: productMatrix(Number(process.env.PRODUCT_COMBINATIONS ?? 8)),
  schedules: scheduleCases,
  defaults: defaultCases,
  roles: roleCases,
  conversions: conversionCases,
  library: libraryCases,
  packed: packedCases,
  coded: codedCases,
  sums: accumulationCases,
  tuned: kernelLibraryCases,
};
