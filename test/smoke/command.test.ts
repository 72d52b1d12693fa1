/** The built command, on an example of each kind. */
import { whyNoNvrtc } from "@backend/cuda";
import { whyNoHiprtc } from "@backend/hip";
import { expect, test } from "vitest";
import { inProject, Workspace } from "../command/workspace.ts";

const workspace = new Workspace();

test("an ONNX model is verified in Hopper's simulator", () => {
  const line = `verify ${inProject("examples/classifier.onnx")} --dim batch=2 --fp16 --device sim:sm_90a`;
  expect(workspace.run(line)).toMatchObject({ status: 0, stdout: expect.stringContaining("1 passed, 0 failed") });
});

for (const [target, missing] of Object.entries({ sm_90a: whyNoNvrtc(), gfx942: whyNoHiprtc() }))
  test.skipIf(missing)(`the vendor's compiler takes the matmul for ${target}`, () => {
    const { status, stdout } = workspace.run(`compile MATMUL --target ${target}`);
    expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringMatching(/registers +\d+\n +spills +0 B/) });
  });
