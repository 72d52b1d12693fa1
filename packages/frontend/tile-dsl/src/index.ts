export * as tile from "./dialect.ts";
export { kernel, libraryKernel, T } from "./language.ts";
export { lowerToBlockLevel, tilePasses } from "./lower.ts";
