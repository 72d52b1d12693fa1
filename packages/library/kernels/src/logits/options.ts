import { bf16, f16, f32 } from "@core/ir";
import { type Option, option } from "@frontend/tracer";
import type { Half } from "../halves.ts";

export type Logit = Half | typeof f32;

export interface LogitOptions<D extends Logit> {
  /** f16 by default. */
  readonly dtype?: D;
  readonly warps?: number;
}

export const logitFields: Readonly<Record<"dtype" | "warps", Option>> = {
  dtype: option.oneOf([f16, bf16, f32], "f16, bf16 or f32"),
  warps: option.count,
};
