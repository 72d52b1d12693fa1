import type { Dialect } from "@core/ir";
import { ops } from "./ops.ts";
import { ScaledMma } from "./scaled.ts";
import * as tcgen05 from "./tcgen05.ts";

export const cudaDialect: Dialect = { ops: [...ops, ScaledMma, ...tcgen05.ops] };
