/** Modules for PyTorch. `PYTHON` names an interpreter that has it. */
import { spawnSync } from "node:child_process";
import { whyNoNvrtc } from "@backend/cuda";
import { f32, kernel, T } from "tilewright";
import { pytorchModule } from "tilewright/cuda";
import { describe, expect, test } from "vitest";
import { inProject, scaleModule, Workspace } from "../command/workspace.ts";
import * as kernels from "./pytorch-kernels.ts";

const workspace = new Workspace({ "scale.ts": scaleModule() });
const python = (...args: string[]) =>
  spawnSync(process.env.PYTHON ?? "python3", args, { cwd: workspace.path(""), encoding: "utf8" });

test("what PyTorch could not run is refused", () => {
  expect(workspace.run("compile scale.ts --target gfx942 --output scale.py").stderr).toContain(
    "is written to a .hip file",
  );
  const fill = kernel("fill", { y: T.output(f32, [1]) }, ({ y }) => {
    for (const _ of T.grid([1])) y.set(1);
  });
  expect(() => pytorchModule(fill, "sm_90a")).toThrow("fill takes no tensor");
});

describe.skipIf(whyNoNvrtc())("a module", () => {
  test.skipIf(python("--version").status !== 0)("is Python, whatever the kernel's names are", () => {
    expect(workspace.run("compile scale.ts --target sm_80 --output scale.py").status).toBe(0);
    workspace.write("tally.py", pytorchModule(kernels.tally, "sm_90a"));
    expect(python("-m", "py_compile", "scale.py", "tally.py")).toMatchObject({ status: 0, stderr: "" });
  });

  const hasTorch = python("-c", "import importlib.util as u; assert u.find_spec('torch')").status === 0;
  test.skipIf(!hasTorch)("registers an operator that checks its tensors, and takes a backward pass", () => {
    for (const [name, each] of Object.entries(kernels)) workspace.write(`${name}.py`, pytorchModule(each, "sm_90a"));
    const { status, stderr } = python(inProject("test/ahead-of-time/pytorch_module.py"));
    expect(status, stderr).toBe(0);
  });
});
