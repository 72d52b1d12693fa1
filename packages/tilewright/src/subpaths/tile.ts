/** The tile language. */
export { kernel, T } from "@frontend/tile-dsl";
