import { backEndProgram } from "./back-end-program.ts";
import { runToExit } from "./program.ts";

await runToExit(
  backEndProgram({ name: "cuda", language: "CUDA C++", compiler: "NVRTC", binary: "cubin", arch: "sm_90a" }),
);
