export { type CompiledHip, compileHip, compileHipAsync, hipOptions, hiprtc, whyNoHiprtc } from "./compiler/hiprtc.ts";
export { reportFor } from "./compiler/report.ts";
export { countCards, describeHipCard, hipDevice, hipToolchain, whyNoHip } from "./device/open.ts";
export { exportHip, generateHip } from "./generate.ts";
export { hipDialect } from "./instructions/ops.ts";
export { hipTarget, hipTargetNames, isHipTarget } from "./target.ts";
