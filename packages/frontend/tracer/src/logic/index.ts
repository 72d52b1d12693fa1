/** The refusal of JavaScript's logic on traced values. It knows no language and no dialect. */
export { type Advice, latest, type Traits, traits } from "./protocol.ts";
export { currentWatch, watching } from "./watch.ts";
