/** How a command is told a model's sizes and inputs. */
import { readFileSync } from "node:fs";
import { whyNoNvrtc } from "@backend/cuda";
import { bool, cpu, f16, f32, Tensor, writeNpy, writeSafetensors } from "tilewright";
import { expect, test } from "vitest";
import {
  graph,
  input,
  message,
  model,
  node,
  sample,
  tensor,
} from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { describeStored } from "../../packages/tilewright/src/ahead-of-time.ts";
import { inProject, scaleModule, Workspace } from "./workspace.ts";

const negating = (x) => model({ inputs: [x], nodes: [node("y = Neg x")] });
const branches = {
  then_branch: graph({ nodes: [node("y = Neg x")] }),
  else_branch: graph({ nodes: [node("y = Add x x")] }),
};
const merged = model({
  inputs: [input("use_cache_branch", bool, [1]), input("x", f32, [2])],
  nodes: [node("y = If use_cache_branch", branches)],
});
const fixture = (name) => readFileSync(inProject(`packages/core/runtime/src/files/fixtures/${name}`));

const workspace = new Workspace({
  "open.onnx": negating(input("x", f32, [undefined, "past + 1", "it's $(n)=2", undefined])),
  "rankless.onnx": negating(message({ 1: "x", 2: message({ 1: message({ 1: 1n }) }) })),
  "merged.onnx": merged,
  "stored/model.onnx": merged,
  "stored/test_data_set_0/input_0.pb": tensor("", sample([1], [1], bool)),
  "stored/test_data_set_0/input_1.pb": tensor("", sample([1, 2])),
  "HALF.ONNX": negating(input("x", f16, [2, 3])),
  "X.NPZ": fixture("unnamed.npz"),
  "X.PB": tensor("", sample([1, -2, 3, 4, 5, -6], [2, 3], f16)),
  "INDEX.JSON": JSON.stringify({ weight_map: { x: "X.SAFETENSORS", other: "absent.safetensors" } }),
  "SCALE.TS": scaleModule("{} as object"),
  "SCALE.MJS": scaleModule(),
});
writeNpy(workspace.path("x.npy"), Tensor.from(f32, [2], [1, 2], cpu));
writeSafetensors(workspace.path("X.SAFETENSORS"), { x: Tensor.from(f16, [2, 3], [1, -2, 3, 4, 5, -6], cpu) });

test.each([
  ["open.onnx", "f32[2, 2, 2, 2]"],
  ["rankless.onnx", "f32[2]"],
  ["merged.onnx", "f32[2]"],
])("what is suggested for %s can be pasted into a shell", (file, type) => {
  const line = `tilewright compile ${file} --target sm_80 --emit graph`;
  const [, flags] = /note: add (.*?)(, or true)?$/m.exec(workspace.shell(line).stderr);
  const { stdout } = workspace.shell(`${line} ${flags.replaceAll("=N", "=2").replace("FILE", "x")}`);
  expect(stdout).toContain(
    type.replace(/(\w+)\[(.*)\]/, (_, dtype, shape) => `${shape.replaceAll(", ", "x")}x${dtype}`),
  );
});

test.each([
  ["merged.onnx --input use_cache_branch=true", "-1, -2"],
  ["merged.onnx --input use_cache_branch=False", "2, 4"],
  ["stored --input use_cache_branch=0", "2, 4"],
  ["stored", "-1, -2"],
])("the graph of %s has its branch built in, and takes no other", (operands, values) => {
  workspace.write("graph.txt", workspace.run(`compile ${operands} --target sm_80 --emit graph`).stdout);
  const line = "run graph.txt --device cpu --input x=x.npy";
  expect(workspace.run(line).stdout).toBe(`y: f32[2] = ${values}\n`);
  expect(workspace.run(`${line} --input use_cache_branch=false`).stderr).toContain('has no input "use_cache_branch"');
});

test.skipIf(whyNoNvrtc())("so has a compiled model", () => {
  const { stderr } = workspace.run(
    "compile merged.onnx --input use_cache_branch=true --target sm_80 --output merged.tw",
  );
  expect(stderr).toContain("note: the value of use_cache_branch is built in");
  expect(describeStored(workspace.path("merged.tw")).source.inputs.map(({ name }) => name)).toEqual(["x"]);
});

test("run and verify take a scalar's value", () => {
  const operands = "merged.onnx --device cpu --input use_cache_branch=false";
  expect(workspace.run(`run ${operands} --input x=x.npy`).stdout).toBe("y: f32[2] = 2, 4\n");
  expect(workspace.run(`verify ${operands}`).stdout).toMatch(/^PASS/);
});

test.each(["X.NPZ", "X.PB", "X.SAFETENSORS", "INDEX.JSON"])("%s is read", (file) => {
  expect(workspace.run(`run HALF.ONNX --device cpu --input x=${file}`).stdout).toBe(
    "y: f16[2, 3] = -1, 2, -3, -4, -5, 6\n",
  );
});

test.each(["SCALE.TS", "SCALE.MJS"])("%s is loaded", (file) => {
  expect(workspace.run(`run ${file} --device cpu --input x=x.npy`).stdout).toBe("y: f32[2] = 2, 4\n");
});

test.each([
  ["merged.onnx --input x=1", "x is f32[2], so it takes a file"],
  ["merged.onnx --input use_cache_branch=2", "bool cannot hold"],
  ["merged.onnx --input use_cache=true", 'merged has no input "use_cache"'],
  ["SCALE.TS --input x=x.npy", "only run takes --input for a kernel"],
])("compile %s is refused", (operands, cause) => {
  expect(workspace.run(`compile ${operands} --target sm_80`)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(cause),
  });
});
