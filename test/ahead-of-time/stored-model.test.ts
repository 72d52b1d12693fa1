import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { ReferenceDevice } from "@backend/cpu";
import { whyNoNvrtc } from "@backend/cuda";
import { whyNoHiprtc } from "@backend/hip";
import { Builder, constant, index, print } from "@core/ir";
import { type BuiltProgram, type Executable, type LaunchPlan, writeStored } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { catalogueOf, type ModelSource } from "@frontend/graph";
import { graphKernels } from "@library/kernels";
import { cpu, f32, i64, loadModel, Tensor } from "tilewright";
import { beforeAll, describe, expect, test } from "vitest";
import * as encoder from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { parseOnnx } from "../../packages/frontend/graph/src/onnx/read.ts";
import { graphSource } from "../../packages/tilewright/src/models.ts";
import { inProject, Workspace } from "../command/workspace.ts";

/** `tilewright compile examples/classifier.onnx --dim batch=2 --fp16 --target gfx942`, as format 1 has it. Never write it again. */
const fixture = readFileSync(inProject("test/ahead-of-time/version-1.tw"));

/** `version-2.tw` is the same with `--range batch=1..8`, as format 2 has it. Never write that again either. */
const workspace = new Workspace({
  "old.tw": fixture,
  "ranged.tw": readFileSync(inProject("test/ahead-of-time/version-2.tw")),
  "model.onnx": readFileSync(inProject("examples/classifier.onnx")),
});

describe("on a card whose machine code is block text, and whose processor is the cpu", () => {
  const foundry = {
    name: "text",
    target: cpu.target,
    load(program) {
      const shape = { threads: 1, sharedBytes: 0, clusterSize: 1, persistent: false, notes: [] };
      const host = block.createProgram(block.signatureOf(program));
      const values = [...host.body.arguments.keys()];
      constant(Builder.atEnd(host.body), 1, index);
      return {
        binary: Buffer.from(print(program)),
        report: { target: "cpu", scratchBytes: 0, kernels: [] },
        kernels: [{ name: program.symbol, ...shape, parameters: [] }],
        host: print(host),
        launches: [{ blocks: values.length, values }],
      };
    },
  };

  class TextCard extends ReferenceDevice {
    loadBuilt({ run }: LaunchPlan, { binary, report }: BuiltProgram): Executable {
      const { launch } = this.load(block.parseProgram(Buffer.from(binary).toString()));
      return { report, launch: (args) => run(args, (_, __, values) => launch(values)) };
    }
  }

  async function stored(source: ModelSource, shapes = source.inputs.map(({ shape }) => shape), sizes = undefined) {
    const { catalogue, blobs } = await catalogueOf(source, shapes, foundry, graphKernels, { sizes });
    writeStored(workspace.path("text.tw"), catalogue, blobs);
    return readFileSync(workspace.path("text.tw"));
  }

  test("one file serves every size in its ranges, 0 too, and holds its weights once", async () => {
    const weights = Tensor.from(f32, [64, 64], (at) => (at % 65 === 0 ? 2 : 0), cpu);
    const declared = { past: { dtype: f32, shape: ["B", "P", 64] }, x: { dtype: f32, shape: ["B", "S", 64] } };
    const source = graphSource("ranged", declared, ({ past, x }, graph) => ({
      y: past.concat(1, x).matmul(graph.constant(weights)).sum(1),
    }));
    const ranges = { B: { min: 1, max: 3 }, P: { min: 0, max: 200 }, S: { min: 1, max: 40 } };
    const bytes = await stored(
      source,
      [
        [3, 200, 64],
        [3, 40, 64],
      ],
      ranges,
    );
    const weightsAt = bytes.indexOf(weights.toBytes());
    expect([weightsAt > 0, bytes.lastIndexOf(weights.toBytes())]).toEqual([true, weightsAt]);
    using model = await loadModel(bytes, { device: new TextCard() });
    const run = (B, P, S) =>
      model.run({ past: Tensor.full(f32, [B, P, 64], 1, cpu), x: Tensor.full(f32, [B, S, 64], 3, cpu) });
    for (let at = 0; at < 60; at++) {
      const [B, P, S] = [1 + (at % 3), (at * 67) % 201, 1 + ((at * 13) % 40)];
      expect([...(await run(B, P, S)).y.toArray()]).toEqual(Array(64 * B).fill(2 * P + 6 * S));
    }
    await expect(run(1, 201, 1)).rejects.toThrow('the size "P" of ranged is at most 200');
  });

  test("a range is served where the model needs the size as a number, or else refused", async () => {
    const declared = { x: { dtype: f32, shape: ["n"] } };
    const mean = graphSource("mean", declared, ({ x }) => ({ y: x.sum(0).div(x.shape[0]) }));
    using model = await loadModel(await stored(mean, [[12]], { n: { min: 9, max: 12 } }), { device: new TextCard() });
    for (const n of [9, 10, 11, 12])
      expect([...(await model.run({ x: Tensor.full(f32, [n], 2, cpu) })).y.toArray()]).toEqual([2]);
    await expect(stored(mean, [[100]], { n: { min: 1, max: 100 } })).rejects.toThrow(
      'more than 64 values of the size "n"',
    );
  });

  test("a range is served between the lengths at which a model changes course", async () => {
    const bounds = [0, 21, 23].map((bound) => encoder.tensor(`at${bound}`, encoder.sample([bound], [1], i64)));
    const nodes = ["a = Slice x at0 at21", "b = Slice x at0 at23", "p = ReduceSum a", "q = ReduceSum b", "y = Add p q"];
    const source = parseOnnx(
      encoder.model({
        nodes: nodes.map((line) => encoder.node(line)),
        inputs: [encoder.input("x", f32, ["n"])],
        weights: bounds,
      }),
    );
    using model = await loadModel(await stored(source, [[40]], { n: { min: 1, max: 40 } }), { device: new TextCard() });
    for (let n = 1; n <= 40; n++) {
      const { y } = await model.run({ x: Tensor.full(f32, [n], 1, cpu) });
      expect([...y.toArray()]).toEqual([Math.min(n, 21) + Math.min(n, 23)]);
    }
  });

  // Its weights are computed on the device, two of its outputs are one value, and two need no kernel.
  const dense = graphSource("dense", { x: { dtype: f32, shape: [1, 3] } }, ({ x }, graph) => {
    const y = x.matmul(graph.from(f32, [3, 2], [1, 4, 9, 16, 25, 36]).sqrt()).sub(20);
    return { y, again: y, top: y.max(1), x, count: graph.from(i64, [1], [2n ** 60n]) };
  });
  const valuesOf = (tensors: Record<string, Tensor>) =>
    Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [name, [...tensor.toArray()]]));

  test("a stored model gives its graph's values, run after run", async () => {
    using model = await loadModel(await stored(dense), { device: new TextCard() });
    const first = await model.run({ x: Tensor.from(f32, [1, 3], [1, 2, 3], cpu) });
    const top = Tensor.empty(f32, [1, 1], cpu);
    const second = await model.run(
      { x: Tensor.from(f32, [3, 1], [0, 0, 1], model.device).transposed },
      { outputs: { top } },
    );
    expect(valuesOf(first)).toEqual({ y: [2, 8], again: [2, 8], top: [8], x: [1, 2, 3], count: [2n ** 60n] });
    expect(valuesOf(second)).toEqual({
      y: [-15, -14],
      again: [-15, -14],
      top: [-14],
      x: [0, 0, 1],
      count: [2n ** 60n],
    });
    expect([first.y.device, second.top]).toEqual([cpu, top]);
  });

  test("it rejects an index out of range, and goes on", async () => {
    const lookUp = graphSource("lookUp", { i: { dtype: i64, shape: [1] } }, ({ i }, graph) => ({
      y: graph.from(f32, [2], [5, 6]).gather(0, i),
    }));
    using model = await loadModel(await stored(lookUp), { device: new TextCard() });
    const at = (index: number) => model.run({ i: Tensor.full(i64, [1], index, cpu) });
    await expect(at(2)).rejects.toThrow(/index 2 is out of range for an axis of 2\n.*stored-model.test.ts/);
    expect(valuesOf(await at(1))).toEqual({ y: [6] });
  });

  test("it takes only the shapes that it was compiled for, and nothing once it is disposed", async () => {
    const model = await loadModel(await stored(dense), { device: new TextCard() });
    await expect(model.run({ x: Tensor.zeros(f32, [2, 3], cpu) })).rejects.toThrow("is f32[1, 3], not f32[2, 3]");
    model.dispose();
    await expect(model.run({ x: Tensor.zeros(f32, [1, 3], cpu) })).rejects.toThrow("dense has been disposed");
  });

  test("whichever byte is changed, and wherever the file ends, it is refused with the cause", async () => {
    const [bytes, device] = [await stored(dense), new TextCard()];
    for (let at = 8; at < bytes.length; at += at < 64 ? 1 : 37) {
      const flipped = Uint8Array.from(bytes).with(at, bytes[at] ^ 0x10);
      await expect(loadModel(flipped, { device })).rejects.toThrow(/is damaged|is cut off|has format version/);
      await expect(loadModel(bytes.subarray(0, at), { device })).rejects.toThrow("the file is cut off");
    }
  });
});

function withHeader(change: (text: string) => string): Buffer {
  const end = 48 + fixture.readUInt32LE(12);
  const header = Buffer.from(change(fixture.toString("utf8", 48, end)));
  const start = Buffer.from(fixture.subarray(0, 16));
  start.writeUInt32LE(header.length, 12);
  return Buffer.concat([start, createHash("sha256").update(header).digest(), header, fixture.subarray(end)]);
}

test.each([
  ["the file has format version 3, and this Tilewright reads up to 2", Uint8Array.from(fixture).with(8, 3)],
  ["the file is cut off: its weights and code should end at byte", fixture.subarray(0, -1)],
  ["the file is cut off: its signature", ""],
  ["the file is damaged: it should end at byte", Buffer.concat([fixture, Buffer.alloc(1)])],
  [
    "the file is damaged: its header is malformed at script.run.0",
    withHeader((text) => text.replace('"run":[', "$&7,")),
  ],
  ["this is a Git LFS pointer", "version https://git-lfs.github.com/spec/v1"],
  ["this is not a compiled model", "Entry not found"],
  ["the file holds machine code for gfx942, and cpu is no card", fixture],
])("%s", async (cause, contents) => {
  workspace.write("bad.tw", contents);
  await expect(loadModel(workspace.path("bad.tw"), { device: "cpu" })).rejects.toThrow(`bad.tw: ${cause}`);
});

test.each([
  ["bench old.tw --device cpu --fp16", "a model that is compiled already cannot take the option fp16"],
  ["compile old.tw --target sm_90a", "old.tw is compiled already, and holds no graph"],
  ["compile model.onnx --dim batch=2 --target sm_90a --output model.cu", "a model is written to a .tw file"],
  ["compile model.onnx --target sm_90a --output model.tw", "add --dim batch=N"],
  ["compile model.onnx --dim batch=2 --target sm_90a --output model.tw", "NVRTC was not found"],
])("`%s` is refused", (line, cause) => {
  const outcome = workspace.run(line, { CUDA_HOME: workspace.path("absent") });
  expect(outcome).toEqual({ status: 1, stdout: "", stderr: expect.stringContaining(cause) });
});

test.skipIf(whyNoNvrtc())("a model always gives the same file, which says what it holds with no card", () => {
  const compile = (file: string) =>
    workspace.run(`compile model.onnx --dim batch=2 --fp16 --target sm_90a --output ${file}`);
  const [{ stdout }] = [compile("one.tw"), compile("two.tw")];
  expect(readFileSync(workspace.path("one.tw")).equals(readFileSync(workspace.path("two.tw")))).toBe(true);
  expect(stdout).toContain("the product uses wgmma");
  expect(workspace.run("compile one.tw --target sm_90a", { CUDA_HOME: workspace.path("absent") }).stdout).toBe(stdout);
});

describe.skipIf(whyNoHiprtc())("with a stand-in for the HIP runtime, and no hipRTC", () => {
  beforeAll(() => {
    mkdirSync(workspace.path("rocm/lib"), { recursive: true });
    const library = workspace.path("rocm/lib/libamdhip64.so.7");
    execFileSync("cc", ["-shared", "-fPIC", inProject("test/hip/stand-in.c"), "-o", library]);
  });

  function bench(file: string, arch = "gfx942") {
    workspace.write("calls", "");
    const env = { ROCM_PATH: workspace.path("rocm"), STAND_IN_LOG: workspace.path("calls"), STAND_IN_ARCH: arch };
    return { ...workspace.run(`bench ${file} --runs 1`, env), calls: readFileSync(workspace.path("calls"), "utf8") };
  }

  test.each(["old.tw", "new.tw"])("%s loads, and each run is one graph of the launches in its report", (file) => {
    if (file === "new.tw") workspace.run("compile model.onnx --dim batch=2 --fp16 --target gfx942 --output new.tw");
    const { kernels } = JSON.parse(workspace.run(`compile ${file} --target gfx942 --json`).stdout);
    const { stdout, stderr, calls } = bench(file);
    expect([stdout, stderr]).toEqual([expect.stringContaining(`${file} f32[2, 3, 16, 16] on hip`), ""]);
    const [, captured] = /BeginCapture(.*)EndCapture/s.exec(calls) ?? [];
    expect(captured.match(/(?<=hipModuleLaunchKernel )\w+/g)).toEqual(
      kernels.map(({ name }: { name: string }) => name),
    );
    expect(new Set(calls.match(/(?<=hipModuleLoadData ).*/g))).toEqual(new Set(["code-object"]));
    // One run for the outputs, which version 2 launches kernel by kernel, five to warm up, and one that is timed.
    expect(calls.match(/hipGraphLaunch/g)).toHaveLength(file === "old.tw" ? 7 : 6);
  });

  test("a file with a range launches more blocks for a larger batch", () => {
    const blocksAt = (batch: number) => {
      const { stdout, calls } = bench(`ranged.tw --dim batch=${batch}`);
      expect(stdout).toContain(`f32[${batch}, 3, 16, 16] on hip`);
      return /BeginCapture.*?hipModuleLaunchKernel (.*?)\n/s.exec(calls)?.[1];
    };
    expect(blocksAt(3)).not.toBe(blocksAt(7));
  });

  test("a card of another target is refused before anything is loaded", () => {
    const { status, stderr, calls } = bench("old.tw", "gfx1100");
    expect([status, calls.includes("hipModuleLoadData")]).toEqual([1, false]);
    expect(stderr).toBe(
      "error: old.tw: the file holds machine code for gfx942, and hip is a card of gfx1100\n  note: compile it with --target gfx1100\n",
    );
  });
});
