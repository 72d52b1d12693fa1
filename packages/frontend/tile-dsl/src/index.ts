export * as tile from "./dialect.ts";
export { kernel, T } from "./language.ts";
export { lowerToBlockLevel } from "./lower.ts";
