/** Times the cpu device beside onnxruntime-node, in f32: on-cpu.ts FOLDER [PATTERN…]. README.md says what the folder holds. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout } from "node:timers/promises";
import { summarizeTimes } from "@core/runtime";
import { cpu, f32, i64, loadModel, type Model, Tensor } from "tilewright";
import { matmul } from "../../examples/matmul.ts";
import { alternate } from "../harness/benchmark.ts";
import { relativeError } from "../harness/relative-error.ts";
import type { Row } from "../report/rows.ts";
import { formatRow, formatSummaries, heading } from "../report/table.ts";

interface PeerTensor {
  readonly data: Float32Array;
  readonly dims: readonly number[];
}

/** As much of onnxruntime-node as is used. */
interface OnnxRuntime {
  readonly Tensor: new (type: string, data: unknown, dims: readonly number[]) => PeerTensor;
  readonly InferenceSession: {
    create(
      file: string,
      options: object,
    ): Promise<{
      run(inputs: Record<string, PeerTensor>): Promise<Record<string, PeerTensor>>;
      release(): Promise<void>;
    }>;
  };
}

type Tensors = Record<string, Tensor>;

interface Case {
  readonly name: string;
  readonly group?: string;
  readonly file: string;
  inputs(model: Model): Tensors | Promise<Tensors>;
  /** Ours, where that is not the model. */
  readonly run?: (inputs: Tensors) => Tensors;
}

const [folder, ...patterns] = process.argv.slice(2);
const peer: OnnxRuntime = createRequire(join(resolve(folder), "/"))("onnxruntime-node");
const settings = { "with its defaults": {}, "on as many threads": { intraOpNumThreads: cpu.threads } };
const tolerance = 1e-4;
const [rounds, roundMilliseconds] = [5, 500];
/** Either side's threads spin for a while after its last run. */
const restMilliseconds = 100;

const normal = (shape: readonly number[], seed = 1): Tensor => Tensor.random(f32, shape, cpu, { seed });
const whole = (shape: readonly number[], element: (at: number) => number): Tensor =>
  Tensor.from(i64, shape, element, cpu);
const tokens = (shape: readonly number[]): Tensor => whole(shape, () => Math.floor(Math.random() * 30000));

const miniLM = (...shape: number[]): Case => ({
  name: `MiniLM ${shape.join("×")}`,
  group: "models",
  file: "minilm.onnx",
  inputs: () => ({
    input_ids: tokens(shape),
    attention_mask: whole(shape, () => 1),
    token_type_ids: whole(shape, () => 0),
  }),
});

const [past, product] = [256, matmul({ dtype: f32 })];

/** The cache is that of random tokens. One of random values would make the scores ill-conditioned. */
async function afterPrompt(model: Model): Promise<Tensors> {
  const caches = model.inputs.filter(({ dtype }) => dtype === f32);
  const step = (from: number, length: number): Tensors => ({
    input_ids: tokens([1, length]),
    attention_mask: whole([1, from + length], () => 1),
    position_ids: whole([1, length], (at) => from + at),
  });
  const empty = caches.map(({ name, shape = [] }) => [name, normal([1, Number(shape[1]), 0, Number(shape[3])])]);
  const outputs = await model.run({ ...Object.fromEntries(empty), ...step(0, past) });
  const filled = caches.map(({ name }) => [name, outputs[name.replace("past_key_values", "present")]]);
  return { ...Object.fromEntries(filled), ...step(past, 1) };
}

const cases: readonly Case[] = [
  miniLM(1, 16),
  miniLM(1, 128),
  miniLM(16, 128),
  {
    name: "ResNet-50 ×1",
    group: "models",
    file: "resnet.onnx",
    inputs: () => ({ pixel_values: normal([1, 3, 224, 224]) }),
  },
  {
    name: "Whisper-tiny's encoder",
    group: "models",
    file: "whisper.onnx",
    inputs: () => ({ input_features: normal([1, 80, 3000]) }),
  },
  {
    name: `SmolLM2-135M, a token after ${past}`,
    file: "smollm2/model.onnx",
    inputs: afterPrompt,
  },
  {
    name: "examples/matmul.ts at 1024³",
    file: "matmul.onnx",
    inputs: () => ({ a: normal([1024, 1024], 1), b: normal([1024, 1024], 2) }),
    run: ({ a, b }) => product({ a: a as Tensor<typeof f32>, b: b as Tensor<typeof f32> }),
  },
];

async function timesOf(run: () => Promise<unknown>): Promise<number[]> {
  await setTimeout(restMilliseconds);
  const times: number[] = [];
  for (const end = performance.now() + roundMilliseconds; times.length < 3 || performance.now() < end; ) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  return times.slice(1);
}

/** In milliseconds so far, for which a hypervisor has kept this machine's cores from it. The kernel counts hundredths of a second. */
const stolenTime = (): number => 10 * Number(readFileSync("/proc/stat", "utf8").split(/ +/)[8]);

async function longestStallOf(run: () => Promise<unknown>): Promise<string> {
  await run();
  const [delay, before] = [monitorEventLoopDelay({ resolution: 1 }), stolenTime()];
  delay.enable();
  for (let round = 0; round < rounds; round++) await timesOf(run);
  delay.disable();
  return `longest stall ${(delay.max / 1e6).toFixed(0)} ms, with ${stolenTime() - before} ms stolen`;
}

async function race({ name, group, file, inputs: inputsFor, run }: Case): Promise<Row> {
  using model = await loadModel(join(folder, file), { device: cpu });
  const inputs = await inputsFor(model);
  const feeds = Object.fromEntries(
    Object.entries(inputs).map(([input, tensor]) => [
      input,
      new peer.Tensor(tensor.dtype === f32 ? "float32" : "int64", tensor.toArray(), tensor.shape),
    ]),
  );
  const ourRun = async (): Promise<Tensors> => (run ? run(inputs) : model.run(inputs));
  // Before the peer is there, whose threads and garbage would count too.
  const stall = run ? "" : `; ${await longestStallOf(ourRun)}`;
  const sessions = await Promise.all(
    Object.values(settings).map((options) => peer.InferenceSession.create(join(folder, file), options)),
  );
  const theirRuns = sessions.map((session) => () => session.run(feeds));
  try {
    const [found, expected] = [await ourRun(), await theirRuns[0]()];
    const errors = Object.entries(expected).map(([output, { dims, data }]) =>
      relativeError(found[output], Tensor.from(f32, dims, data, cpu)),
    );
    const error = Math.max(...errors);
    if (!(error <= tolerance)) return { name, group, failure: `wrong: the relative error is ${error.toPrecision(2)}` };
    const sides = await alternate(
      [ourRun, ...theirRuns].map((side) => () => timesOf(side)),
      rounds,
    );
    const [ours, ...others] = sides.map((side) => summarizeTimes(side).median);
    const theirs = Math.min(...others);
    const best = `onnxruntime-node ${Object.keys(settings)[others.indexOf(theirs)]}`;
    return { name, group, peer: best, ours, theirs, note: `error ${error.toPrecision(2)}${stall}` };
  } finally {
    for (const session of sessions) await session.release();
  }
}

console.log(`${cpu.threads} threads\n${heading}`);
const rows: Row[] = [];
for (const each of cases.filter(({ name }) => new RegExp(patterns.join("|")).test(name))) {
  rows.push(await race(each));
  console.log(formatRow(rows[rows.length - 1]));
}
console.log(formatSummaries(rows).join("\n"));
if (rows.some((row) => "failure" in row)) process.exitCode = 1;
