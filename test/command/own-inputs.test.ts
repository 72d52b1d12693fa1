/** No command writes over a file that it has read, by whatever path. */
import { existsSync, linkSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { whyNoNvrtc } from "@backend/cuda";
import { cpu, f32, Tensor, writeNpy } from "tilewright";
import { beforeAll, expect, test } from "vitest";
import { input, message, model, node, sample, tensor } from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { scaleModule, Workspace } from "./workspace.ts";

const external = { 13: message({ 1: "location", 2: "weights.tw" }), 14: 1n };
const importing = (file) => `import { by } from "./${file}";\n${scaleModule("{}", "by")}`;

const workspace = new Workspace({
  "add.onnx": model({
    inputs: [input("x", f32, [1])],
    weights: [tensor("w", sample([0]), external)],
    nodes: [node("first = Add x w"), node("y = Neg first")],
    outputs: ["first", "y"],
  }),
  "weights.tw": new Uint8Array(4),
  "by.js": "export const by = 2;",
  "typed.ts": importing("by.js"),
  "plain.mjs": importing("by.mjs"),
  "by.mjs": "export const by = 2;",
});

beforeAll(() => {
  writeNpy(workspace.path("y.npy"), Tensor.full(f32, [1], 3, cpu));
  workspace.write("k.html", workspace.shell("tw-tile typed.ts").stdout);
  mkdirSync(workspace.path("hard"));
  linkSync(workspace.path("y.npy"), workspace.path("hard/y.npy"));
  for (const [link, file] of Object.entries({ here: ".", "js.cu": "by.js", "mjs.cu": "by.mjs", "add.tw": "add.onnx" }))
    symlinkSync(file, workspace.path(link));
});

test.for([
  ["tilewright run add.onnx --input x=y.npy --output .", "y.npy"],
  ["tilewright run add.onnx --input x=y.npy --output here", "y.npy"],
  ["tilewright run add.onnx --input x=y.npy --output hard", "y.npy"],
  ["tilewright run typed.ts --input x=here/y.npy --output .", "y.npy"],
  ["tilewright compile add.onnx --target sm_80 --output weights.tw", "weights.tw"],
  ["tilewright compile add.onnx --target sm_80 --output add.tw", "add.onnx"],
  ["tilewright compile typed.ts --target sm_80 --output js.cu", "by.js"],
  ["tilewright compile plain.mjs --target sm_80 --output mjs.cu", "by.mjs"],
  ["tilewright explain k.html", "k.html"],
  ["tw-cuda k.html --arch sm_80 --output k.html", "k.html"],
  ["tw-cuda --arch sm_80 --output k.html <k.html", "k.html"],
])("%s is refused, and writes nothing", ([line, file], { skip }) => {
  skip(line.startsWith("tw-cuda") && whyNoNvrtc() !== undefined);
  const before = readFileSync(workspace.path(file));
  const stderr = expect.stringContaining("would replace this command's own input");
  expect(workspace.shell(line)).toEqual({ status: 1, stdout: "", stderr });
  expect(readFileSync(workspace.path(file))).toEqual(before);
  expect(["first.npy", "hard/first.npy"].filter((name) => existsSync(workspace.path(name)))).toEqual([]);
});

test("an earlier result is written over", () => {
  const line = "tilewright run add.onnx --input x=y.npy --output out";
  expect(workspace.shell(`${line} && ${line}`).status).toBe(0);
});
