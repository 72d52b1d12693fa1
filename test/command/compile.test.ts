import { readdirSync, statSync } from "node:fs";
import { whyNoNvrtc } from "@backend/cuda";
import { cpu, f32, Tensor, writeNpy } from "tilewright";
import { describe, expect, test } from "vitest";
import { scaleModule, Workspace } from "./workspace.ts";

const workspace = new Workspace({ "scale.ts": scaleModule() });
writeNpy(workspace.path("one.npy"), Tensor.full(f32, [1], 1, cpu));

test.each([
  ["tile", "tile.gemm"],
  ["block", "block.dot"],
  ["layout", "layout<"],
  ["schedule", "schedule.channel"],
  ["thread", "cuda.wgmma"],
  ["source", "__global__"],
])("--emit %s", (stage, mark) => {
  const outcome = workspace.run(`compile MATMUL --target sm_90a --emit ${stage}`);
  expect(outcome).toEqual({ status: 0, stdout: expect.stringContaining(mark), stderr: "" });
});

test("block text is a file that every command takes", () => {
  const text = workspace.run("compile scale.ts --target sm_80 --emit block").stdout;
  workspace.write("scale.ir", text);
  expect(workspace.run("compile scale.ir --target sm_80 --emit block").stdout).toBe(text);
  expect(workspace.run("run scale.ir --input x=one.npy").stdout).toBe("y: f32[1] = 2\n");
  expect(workspace.run("verify scale.ir --dim N=100 --device sim:sm_80").stdout).toContain("1 passed, 0 failed");
});

describe.each([
  ["NVRTC", { CUDA_HOME: workspace.path("absent") }],
  ["addon", { TILEWRIGHT_ADDON: "absent.node" }],
])("with no %s", (_, env) => {
  test("the vendor's figures are null, and one line says why", () => {
    const { status, stdout, stderr } = workspace.run("compile scale.ts --target sm_80 --json", env);
    const kernel = { name: "scale_kernel", registers: null, spillBytes: null, sharedBytes: 0, blocksPerSm: null };
    expect([status, JSON.parse(stdout)]).toEqual([0, { target: "sm_80", scratchBytes: 0, kernels: [kernel] }]);
    expect(stderr).toMatch(/^note: .*\n$/);
  });

  test("PTX is refused", () => {
    const outcome = workspace.run("compile scale.ts --target sm_80 --emit ptx", env);
    expect(outcome).toEqual({ status: 1, stdout: "", stderr: expect.stringMatching(/^error: .*\n$/) });
  });
});

describe.skipIf(whyNoNvrtc())("with NVRTC", () => {
  test("the report has every figure", () => {
    const figure = expect.any(Number);
    expect(JSON.parse(workspace.run("compile MATMUL --target sm_90a --json").stdout)).toEqual({
      target: "sm_90a",
      scratchBytes: 0,
      kernels: [{ name: "matmul_kernel", registers: figure, spillBytes: 0, sharedBytes: figure, blocksPerSm: figure }],
    });
    expect(workspace.run("compile MATMUL --target sm_80").stdout).toMatch(
      /^matmul_kernel on sm_80\n(.*\n)* {2}registers +\d+/,
    );
  });

  test("a changed constant is compiled anew, and an unchanged one is not", () => {
    const env = { TILEWRIGHT_CACHE: workspace.path("constants") };
    const binaries = workspace.path("constants/binaries-1");
    const compileWith = (constant: number): { ptx: string; files: number[] } => {
      workspace.write("constant.ts", `const constant = ${constant};\n${scaleModule("{}", "constant")}`);
      expect(workspace.run("run constant.ts --input x=one.npy", env).stdout).toBe(`y: f32[1] = ${constant}\n`);
      const ptx = workspace.run("compile constant.ts --target sm_80 --emit ptx", env).stdout;
      // An entry that is written again is a new file under the old name.
      return { ptx, files: readdirSync(binaries).map((name) => statSync(`${binaries}/${name}`).ino) };
    };
    const [first, second, third] = [11, 12, 12].map(compileWith);
    expect([first.ptx.includes("0f41300000"), second.ptx.includes("0f41400000")]).toEqual([true, true]);
    expect(second.files.length).toBeGreaterThan(first.files.length);
    expect(third).toEqual(second);
  });
});
