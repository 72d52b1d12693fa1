/** Builds the addon. A machine that lacks the tools is no failure: all but the GPU devices work without it. */

import { spawnSync } from "node:child_process";

const runs = (program: string): boolean => spawnSync(program, ["--version"]).status === 0;

const tools = [
  { name: "a C++ compiler", programs: [process.env.CXX ?? "c++"] },
  { name: "CMake", programs: ["cmake"] },
  { name: "Ninja or Make", programs: ["ninja", "make"] },
];
const missing = tools.filter(({ programs }) => !programs.some(runs)).map(({ name }) => name);
if (process.platform !== "linux") missing.push("Linux");

if (missing.length > 0) {
  console.error(`The native addon is not built, for want of ${missing.join(" and ")}. The cpu and sim devices work.`);
} else {
  const build = spawnSync("cmake-js", ["compile", "--log-level", "error"], { stdio: "inherit" });
  if (build.error) throw build.error;
  process.exitCode = build.status ?? 1;
}
