export { graphKernels } from "./graph/library.ts";
export { fillNormal } from "./random-normal.ts";
