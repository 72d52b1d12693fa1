/** Small exports of real architectures, in ONNX's test layout. They are kept outside the repository. */
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { inProject, Workspace } from "./workspace.ts";

const folder = inProject("../shared/models");
const workspace = new Workspace();

describe.skipIf(!existsSync(folder))("the models in ../shared/models", () => {
  beforeAll(() => symlinkSync(folder, workspace.path("models")));
  const names = existsSync(folder) ? readdirSync(folder) : [];
  const rotary = names.filter((name) => name.startsWith("rope"));

  /** Without NVRTC, whose figures are not needed. */
  const report = (line: string): { scratchBytes: number; kernels: { name: string }[] } =>
    JSON.parse(
      workspace.run(`compile models/${line} --target sm_90a --json`, { CUDA_HOME: workspace.path("none") }).stdout,
    );

  test.each([
    ["cpu", names],
    ["sim:gfx942", names],
    ["sim:sm_90a", [...rotary, "llama-decode"]],
  ])("give their stored outputs on %s", (device, models) => {
    const { stdout } = workspace.run(`verify ${models.map((name) => `models/${name}`).join(" ")} --device ${device}`);
    expect(stdout).toMatch(/^(PASS .*\n)+\d+ passed, 0 failed\n$/);
  });

  test.each(rotary)("%s is one kernel, with no scratch", (name) => {
    expect(report(name)).toMatchObject({ scratchBytes: 0, kernels: [{}] });
  });

  test.each([
    ["bert", 7],
    ["llama", 8],
    ["llama-opset23", 8],
  ])("in fp16, a layer of %s takes at most %i launches", (model, most) => {
    const attentions = report(`${model} --fp16`).kernels.flatMap(({ name }, at) =>
      name.startsWith("attention") ? at : [],
    );
    expect(attentions).toHaveLength(2);
    expect(attentions[1] - attentions[0]).toBeLessThanOrEqual(most);
  });
});

const exported = inProject("../shared/exports");

describe.skipIf(!existsSync(exported))("the exports in ../shared/exports", () => {
  beforeAll(() => symlinkSync(exported, workspace.path("exports")));
  const names = existsSync(exported) ? readdirSync(exported) : [];
  const quantised = names.filter((name) => /int[48]|q4/.test(name));

  test.each([
    ["cpu", names],
    ["sim:sm_90a", [...quantised, "recurrent"]],
    ["sim:gfx942", quantised],
  ])("give their stored outputs on %s", (device, models) => {
    const { stdout } = workspace.run(`verify ${models.map((name) => `exports/${name}`).join(" ")} --device ${device}`);
    expect(stdout).toMatch(/^(PASS .*\n)+\d+ passed, 0 failed\n$/);
  });

  test.each([
    ["int8-dynamic", 8],
    ["int8-qdq", 7],
    ["int8-qoperator", 7],
  ])("%s multiplies its bytes on tensor cores", (name, products) => {
    const { stdout } = workspace.run(`compile exports/${name} --target sm_90a`, { CUDA_HOME: workspace.path("none") });
    expect(stdout.match(/the product uses \S*int8/g)).toHaveLength(products);
  });
});
