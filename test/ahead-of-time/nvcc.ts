import { spawnSync } from "node:child_process";
import { join } from "node:path";

/** Undefined if this machine has none. */
export const nvcc: string | undefined = [join(process.env.CUDA_HOME ?? "", "bin/nvcc"), "nvcc"].find(
  (program) => spawnSync(program, ["--version"]).status === 0,
);
