/** Models, from files or from TypeScript. */
export {
  type GraphBuilder,
  type GraphValue,
  type Model,
  type RunInput,
  type RunOptions,
  type Size,
  type SizeRange,
  sizes,
} from "@frontend/graph";
export { graphModel, type LoadOptions, loadModel } from "../models.ts";
