export { graphKernels } from "./graph/library.ts";
