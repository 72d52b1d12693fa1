import type { LoadOptions } from "../models.ts";

export let configured: LoadOptions = {};

/** Sets the options of `loadModel`, such as `device` and `fp16`, for the sessions that are created from now on. */
export function configure(options: LoadOptions): void {
  configured = { ...options };
}
