import { readdirSync } from "node:fs";
import { bf16, cpu, f16, f32, readNpy, readSafetensors, Tensor, writeNpy, writeSafetensors } from "tilewright";
import { expect, test } from "vitest";
import { Workspace } from "./workspace.ts";

const workspace = new Workspace({
  "text.npy": "not a tensor",
  "kernels.js": `import { bf16, bool, f32, i64, kernel, T } from "tilewright";
    const parameters = { big: T.scalar(i64), on: T.scalar(bool), by: T.scalar(f32) };
    export const scalars = kernel("scalars", { ...parameters, "../y": T.output(f32, ["N"]), z: T.output(i64, [1]) }, (args) => {
      for (const [at] of T.grid([1])) {
        args["../y"].tile([at], [4]).set(args.on.select(args.by, 0));
        args.z.tile([at], [1]).set(args.big);
      }
    });
    export const negate = kernel("negate", { x: T.inout(bf16, [2]) }, ({ x }) => {
      for (const [at] of T.grid([1])) x.tile([at], [2]).set(x.tile([at], [2]).neg());
    });`,
});
writeNpy(workspace.path("a.npy"), Tensor.from(f16, [2, 3], [1, 2, 3, 4, 5, 6], cpu));
writeNpy(workspace.path("b.npy"), Tensor.from(f16, [3, 2], [1, 0, 0, 1, 1, 1], cpu));
writeNpy(workspace.path("single.npy"), Tensor.zeros(f32, [3, 2], cpu));
writeSafetensors(workspace.path("x.safetensors"), { x: Tensor.from(bf16, [2], [1, -2], cpu) });

test.each(["cpu", "sim:sm_90a"])("two files are multiplied on %s", (device) => {
  const outcome = workspace.run(`run MATMUL --device ${device} --input a=a.npy --input b=b.npy --output out/${device}`);
  expect(outcome).toEqual({ status: 0, stdout: `c: f16[2, 2] in out/${device}/c.npy\n`, stderr: "" });
  expect([...readNpy(workspace.path(`out/${device}/c.npy`), cpu).toArray()]).toEqual([4, 5, 10, 11]);
});

test("with no folder, the first values are printed", () => {
  expect(workspace.run("run MATMUL --input a=a.npy --input b=b.npy").stdout).toBe("c: f16[2, 2] = 4, 5, 10, 11\n");
});

test("scalars and sizes come from flags, and an output's name stays in the folder", () => {
  const inputs = "--input big=9007199254740993 --input on=true --input by=-1.5 --dim N=2";
  expect(workspace.run(`run kernels.js#scalars ${inputs} --output named`).status).toBe(0);
  expect(readdirSync(workspace.path("named")).sort()).toEqual(["..%2Fy.npy", "z.npy"]);
  expect([...readNpy(workspace.path("named/..%2Fy.npy"), cpu).toArray()]).toEqual([-1.5, -1.5]);
  expect([...readNpy(workspace.path("named/z.npy"), cpu).toArray()]).toEqual([9007199254740993n]);
});

test("bf16 travels as .safetensors", () => {
  expect(workspace.run("run kernels.js#negate --input x=x.safetensors --output brain").status).toBe(0);
  expect([...readSafetensors(workspace.path("brain/x.safetensors"), cpu).x.toArray()]).toEqual([-1, 2]);
});

test.each([
  ["MATMUL --input a=a.npy", "matmul needs the input b\n  note: it takes --input a=FILE.npy --input b=FILE.npy"],
  ["MATMUL --input a=a.npy --input B=b.npy", "matmul has no input named B"],
  ["MATMUL --input K=3", "K is a size: write --dim K=N"],
  ["MATMUL --input a=a.npy --input b=absent.npy", "absent.npy: no such file"],
  ["MATMUL --input a=a.npy --input b=text.npy", "text.npy: this is not a .npy file"],
  ["MATMUL --input a=a.npy --input b=3", "b is a tensor, so it takes a file"],
  ["MATMUL --input a=a.npy --input b=x.safetensors", "x.safetensors: it has no tensor named b"],
  ["MATMUL --input a=a.npy --input b=single.npy", "b must be a tensor of f16[K, N], but it is f32[3, 2]"],
  ["MATMUL --input a=a.npy --input b=a.npy", "b has K = 2, but a has K = 3"],
  ["MATMUL --input a=a.npy --input b=b.npy --output a.npy", "a.npy cannot be the output folder"],
  [
    "kernels.js#scalars --input big=1 --input on=1 --input by=a.npy",
    'by is a scalar of f32, and "a.npy" is not a number',
  ],
  ["kernels.js#scalars --input big=0.5 --input on=1 --input by=1 --dim N=1", "big is 0.5, which i64 cannot hold"],
])("%s is refused", (operands, reason) => {
  const outcome = workspace.run(`run ${operands} --device cpu`);
  expect(outcome).toEqual({ status: 1, stdout: "", stderr: expect.stringContaining(`error: ${reason}`) });
});
