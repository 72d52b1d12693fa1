/** Times quantised files and an LSTM. README.md says how to use it. */
import { join } from "node:path";
import { summarizeTimes } from "@core/runtime";
import { cpu, f16, i64, loadModel, readNpy, Tensor } from "tilewright";
import { modelTolerance, relativeError } from "../harness/relative-error.ts";
import { timing, wallTimes } from "./cases.ts";
import { checked, type Entry, type Race, runRaces, type Setting } from "./races.ts";

/** Runs a file on the folder's input. */
async function running(
  file: string,
  { device, folder }: Setting,
  fp16 = true,
): Promise<Omit<Race, "note"> & { y: Tensor }> {
  const model = await loadModel(join(folder, file), { device, fp16 });
  const inputs = { x: readNpy(join(folder, "x.npy"), device) };
  const outputs = await model.run(inputs);
  const queue = await model.prepare(inputs, { outputs });
  return { model, inputs, y: outputs.y, ours: () => wallTimes(queue, device) };
}

const int8 = (model: string, size: number, kind: "dynamic" | "QDQ"): Entry => ({
  name: `${model} 64x${size}, ${kind} int8`,
  script: "int8_peer.py",
  async open(setting) {
    const { peer, folder, isSmall } = setting;
    await peer.ask("write_float", { model, batch: isSmall ? 2 : 64, size: isSmall ? 32 : size, folder });
    const [float, [quantised]] = await Promise.all([
      running("float.onnx", setting),
      peer
        .ask("quantise", { kind, folder })
        .then(() => Promise.all([running("int8.onnx", setting), peer.ask("expect_int8", { folder })])),
    ]);
    const [exact, expected] = ["float.npy", "int8.npy"].map((file) => readNpy(join(folder, file), cpu));
    checked(float.y, exact);
    const note = checked(quantised.y, expected, Math.max(modelTolerance, 1.5 * relativeError(expected, exact)));
    return { ...quantised, note, theirs: { choose: async () => "our fp16 of the float file", side: float.ours } };
  },
});

const lstm = (batch: number, fp16: boolean): Entry => ({
  name: `LSTM ${batch}x200, 2 bidirectional layers, ${fp16 ? "fp16" : "f32"}`,
  script: "lstm_peer.py",
  async open(setting) {
    const { peer, folder, isSmall } = setting;
    await peer.ask("write_lstm", { layers: 2, width: 256, batch, steps: isSmall ? 4 : 200, folder });
    const [ours, ways] = await Promise.all([running("model.onnx", setting, fp16), peer.ask("open_lstms", {})]);
    const theirs = { choose: () => peer.ask("choose", {}), side: () => peer.ask("time", timing) };
    return { ...ours, note: checked(ours.y, readNpy(join(folder, "y.npy"), cpu)), ...(ways > 0 && { theirs }) };
  },
});

const llamas = {
  whole: { vocabulary: 128256, width: 2048, inner: 8192, layers: 16, heads: 32, groups: 8 },
  small: { vocabulary: 1000, width: 256, inner: 512, layers: 2, heads: 4, groups: 2 },
};
const [past, room, checkedTokens, tokens] = [256, 512, 3, { runs: 123, warmups: 5 }];

/** Takes the token at a position, and gives the bytes of its scores, on the host. */
type Step = (position: number) => Uint8Array | Promise<Uint8Array>;

/** Each cache is both the past and the present. */
async function stepping(vocabulary: number, { device, folder }: Setting) {
  const model = await loadModel(join(folder, "model.onnx"), { device });
  const first = readNpy(join(folder, "cache.npy"), cpu);
  const names = model.inputs.slice(2).map(({ name }) => name);
  const caches = names.map((_, at) =>
    first
      .slice(0, at, at + 1)
      .reshape(first.shape.slice(1))
      .to(device),
  );
  const [pasts, presents] = ["past_key_values", "present"].map((prefix) =>
    Object.fromEntries(names.map((name, at) => [name.replace("past_key_values", prefix), caches[at]])),
  );
  const [token, mask] = [1, room].map((length) => Tensor.zeros(i64, [1, length], device));
  const logits = Tensor.zeros(f16, [1, 1, vocabulary], device);
  const inputs = { input_ids: token, attention_mask: mask, ...pasts };
  const queue = await model.prepare(inputs, { outputs: { logits, ...presents } });
  const arraysAt = (position: number) => ({
    input_ids: { shape: [1, 1], data: BigInt64Array.of(BigInt((position * 7919) % vocabulary)) },
    attention_mask: { shape: [1, room], data: new BigInt64Array(room).fill(1n, 0, position + 1) },
  });
  const ways: Record<string, Step> = {
    prepare(position) {
      const { input_ids, attention_mask } = arraysAt(position);
      token.set(Tensor.from(i64, token.shape, input_ids.data, cpu));
      mask.set(Tensor.from(i64, mask.shape, attention_mask.data, cpu));
      queue();
      return logits.toBytes();
    },
    async run(position) {
      return (await model.run({ ...arraysAt(position), ...pasts }, { outputs: presents })).logits.toBytes();
    },
  };
  return { model, inputs, ways };
}

async function timesOf(step: Step): Promise<number[]> {
  const times: number[] = [];
  while (times.length < tokens.warmups + tokens.runs) {
    const start = performance.now();
    await step(past + times.length);
    times.push(performance.now() - start);
  }
  return times.slice(tokens.warmups);
}

/** As the peer does, we take the faster of our ways. It is found in the first turn, when the card is idle. */
function fastestOf(ways: Readonly<Record<string, Step>>): Race["ours"] {
  let best: Step | undefined;
  async function choose(): Promise<Step> {
    const medians: number[] = [];
    for (const [name, step] of Object.entries(ways)) {
      medians.push(summarizeTimes(await timesOf(step)).median);
      console.error(`a token by ${name} takes ${(1000 * medians[medians.length - 1]).toFixed(0)} µs`);
    }
    return Object.values(ways)[medians.indexOf(Math.min(...medians))];
  }
  return async () => {
    best ??= await choose();
    return await timesOf(best);
  };
}

const llama: Entry = {
  name: "Llama-3.2-1B, a token in 4 bits",
  script: "token_peer.py",
  async open(setting) {
    const { peer, folder, isSmall } = setting;
    const [sizes, path] = [isSmall ? llamas.small : llamas.whole, join(folder, "scores.npy")];
    await peer.ask("write_llama", { sizes, past, room, checked: checkedTokens, folder });
    const [{ model, inputs, ways }, decoders] = await Promise.all([
      stepping(sizes.vocabulary, setting),
      peer.ask("expect_scores", { path }).then(() => peer.ask("open_decoders", {})),
    ]);
    const notes: string[] = [];
    for (const step of Object.values(ways)) {
      for (let at = 0; at < checkedTokens - 1; at++) await step(past + at);
      const scores = Tensor.fromBytes(f16, [sizes.vocabulary], await step(past + checkedTokens - 1), cpu);
      notes.push(checked(scores, readNpy(path, cpu)));
    }
    const theirs = { choose: () => peer.ask("choose", {}), side: () => peer.ask("time", tokens) };
    return { model, inputs, note: notes[0], ours: fastestOf(ways), ...(decoders > 0 && { theirs }) };
  },
};

await runRaces([
  int8("MiniLM", 128, "dynamic"),
  int8("BERT-base", 128, "dynamic"),
  int8("ResNet-50", 224, "QDQ"),
  llama,
  ...[true, false].flatMap((fp16) => [lstm(1, fp16), lstm(32, fp16)]),
]);
