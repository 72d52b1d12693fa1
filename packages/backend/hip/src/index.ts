export { type CompiledHip, compileHip, whyNoHiprtc } from "./compiler/hiprtc.ts";
export { reportFor } from "./compiler/report.ts";
export { generateHip } from "./generate.ts";
export { hipDialect } from "./instructions/ops.ts";
export { hipTarget, hipTargetNames } from "./target.ts";
