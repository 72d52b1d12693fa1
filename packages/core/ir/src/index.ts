export * from "./diagnostic.ts";
export * from "./dtype.ts";
export * from "./float-format.ts";
