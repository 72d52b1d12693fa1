/** Models, from files or from TypeScript. */
export type { GraphBuilder, GraphValue, Model, RunInput, RunOptions } from "@frontend/graph";
export { graphModel, type LoadOptions, loadModel } from "../models.ts";
