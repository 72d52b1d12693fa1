import { backEndProgram } from "./back-end-program.ts";
import { runToExit } from "./program.ts";

await runToExit(
  backEndProgram({ name: "hip", language: "HIP C++", compiler: "hipRTC", binary: "code object", arch: "gfx942" }),
);
