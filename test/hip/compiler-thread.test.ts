/** The built package compiles for a card on another thread. The card here is a stand-in, which shows what is launched. */
import { readFileSync } from "node:fs";
import { whyNoHiprtc } from "@backend/hip";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { inProject, Workspace } from "../command/workspace.ts";
import { standInFor } from "./stand-in.ts";

const workspace = new Workspace({
  "model.onnx": readFileSync(inProject("examples/classifier.onnx")),
  "broken.onnx": "no model",
  "serve.mjs": `
import { cpu, f32, loadModel, Refusal, Tensor } from ${JSON.stringify(inProject("packages/tilewright/dist/index.mjs"))};
const [file, where, side = 16] = process.argv.slice(2);
let threads = 0;
process.on("worker", () => threads++);
try {
  // A model with operators of its own is compiled on the main thread.
  const model = await loadModel(file, { device: "hip", ...(where === "main" && { operators: {} }) });
  const shapes = [];
  for (const batch of [2, 2, 5, 5]) {
    const outputs = await model.run({ [model.inputs[0].name]: Tensor.full(f32, [batch, 3, Number(side), 16], 1, cpu) });
    shapes.push(Object.values(outputs)[0].shape[0]);
  }
  console.log(shapes.join(), threads);
} catch (error) {
  console.log(error instanceof Refusal, error.message);
}`,
});
const { install, callsOf } = standInFor(workspace);

const serve = (line: string) => workspace.run(`serve.mjs ${line}`, {}, process.execPath);

describe.skipIf(whyNoHiprtc())("with a stand-in for the HIP runtime", () => {
  beforeAll(install);
  afterAll(() => void vi.unstubAllEnvs());

  test("the thread's kernels are launched as the main thread's are, and it lets the process end", async () => {
    const launchesOf = async (where: string, stdout: string): Promise<string[]> => {
      const calls = await callsOf(() =>
        expect(serve(`model.onnx ${where}`)).toEqual({ status: 0, stdout, stderr: "" }),
      );
      return calls.filter((call) => call.includes("Launch")).map((call) => call.replace(/ (0x|stream).*/, ""));
    };
    const apart = await launchesOf("apart", "2,2,5,5 1\n");
    expect(apart).toContainEqual(expect.stringContaining("convolution_kernel"));
    expect(apart).toEqual(await launchesOf("main", "2,2,5,5 0\n"));
  });

  test.each(["broken.onnx WHERE", "absent.onnx WHERE", "model.onnx WHERE 15"])("%s is refused alike", (line) => {
    const [apart, main] = ["apart", "main"].map((where) => serve(line.replace("WHERE", where)));
    expect(apart.stdout).toMatch(/^true /);
    expect(apart).toEqual(main);
  });
});
