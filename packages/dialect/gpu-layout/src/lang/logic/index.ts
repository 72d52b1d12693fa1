/** The refusal of JavaScript's logic on traced values. It knows no language and no dialect. */
export { latest } from "./evidence.ts";
export { type Traits, traits } from "./observations.ts";
export type { Advice } from "./verdict.ts";
export { currentWatch, watching } from "./watch.ts";
