/**
 * A Llama as a graph, and the decoder that runs it. The graph takes a prompt of any length, or with an empty prompt one step, in
 * which only the tensors' contents change from token to token. The two are one model, and so share its weights on the device.
 */
import {
  cpu,
  type Device,
  type DType,
  f32,
  type GraphBuilder,
  type GraphValue,
  graphModel,
  i32,
  sizes,
  Tensor,
} from "tilewright";
import { attendAndRemember } from "./attend.ts";
import { type Config, checkConfig, frequencies } from "./config.ts";
import { attendToPrompt } from "./prompt.ts";

/** By their names in the `transformers` library. */
export type Weights = Readonly<Record<string, Tensor>>;

export interface DecoderOptions {
  readonly device: Device;
  /** How many tokens the cache holds. */
  readonly length: number;
  /** The type of the cache. The weights stay as they are stored. The factors of a prompt's products are rounded to match, and all else is f32. */
  readonly cached: DType;
}

export interface Decoder extends Disposable {
  /** The scores of the latest run. */
  readonly logits: Tensor;
  /** Takes the first tokens of a text in one run, and gives the likeliest next one. */
  start(prompt: readonly number[]): Promise<number>;
  /** Takes the token at a position, after those before it, and gives the likeliest next one. */
  step(token: number, position: number): number;
}

/** The place of a row's greatest element, the first if there are several. Pieces of the row are searched side by side. */
function argMax(row: GraphValue, graph: GraphBuilder): GraphValue {
  const pieces = row.reshape([-1, Math.min(row.size & -row.size, 1024)]);
  const best = (values: GraphValue, places: GraphValue): GraphValue[] => {
    const peak = values.max(1);
    return [peak, values.eq(peak).select(places, row.size).min(1)].map((column) => column.reshape([1, -1]));
  };
  const [peaks, places] = best(pieces, graph.arange(pieces.size).to(i32).reshape(pieces.shape));
  return best(peaks, places)[1].reshape([1]);
}

export async function decoder(
  config: Config,
  weights: Weights,
  { device, length, cached }: DecoderOptions,
): Promise<Decoder> {
  checkConfig(config);
  const H = config.num_attention_heads;
  const [G, D] = [config.num_key_value_heads ?? H, config.head_dim ?? config.hidden_size / H];
  const layers = Array.from({ length: config.num_hidden_layers }, (_, layer) => `model.layers.${layer}`);
  // Tied weights are one table, which a file may keep under either name.
  const isTied = config.tie_word_embeddings ?? !weights["lm_head.weight"];
  const embedding = isTied && !weights["model.embed_tokens.weight"] ? "lm_head" : "model.embed_tokens";
  const attend = attendAndRemember(cached);
  const speeds = frequencies(config, D);
  const turns = Tensor.from(
    f32,
    [length, 2, D],
    (at) => {
      const [angle, isFirstHalf] = [Math.floor(at / D / 2) * speeds[at % (D / 2)], at % D < D / 2];
      return at % (2 * D) < D ? Math.cos(angle) : Math.sin(isFirstHalf ? -angle : angle);
    },
    cpu,
  );

  const declared = Object.fromEntries([
    ["prompt", { dtype: i32, shape: ["tokens"] }],
    ["state", { dtype: i32, shape: [2] }],
    ...layers.map((layer) => [layer, { dtype: cached, shape: [2, G, "room", D] }]),
  ]);

  const body = (inputs: Readonly<Record<string, GraphValue>>, graph: GraphBuilder): Record<string, GraphValue> => {
    const [count] = inputs.prompt.sizes;
    const isStep = count === 0;
    const weight = (name: string): GraphValue => {
      if (!weights[`${name}.weight`]) throw new Error(`the weights have no ${name}.weight`);
      return graph.constant(weights[`${name}.weight`]);
    };
    // One row's kernel widens the weights as it reads them. For many rows, wide weights would be a second copy.
    const linear = (x: GraphValue, matrix: GraphValue): GraphValue =>
      x.sizes[0] === 1
        ? x.matmul(matrix.to(f32).transposed)
        : x.to(matrix.dtype).matmul(matrix.transposed, { to: f32 });
    const norm = (x: GraphValue, name: string): GraphValue =>
      x.mul(x.mul(x).mean(1).add(config.rms_norm_eps).rsqrt()).mul(weight(name).to(f32));

    const state = inputs.state.to(i32);
    const [token, position] = [0, 1].map((at) => state.slice(0, at, at + 1));
    const angles = graph.constant(turns);
    const turn = isStep ? angles.gather(0, position).reshape([2, D]) : angles.slice(0, 0, count);
    const table = weight(embedding);
    const caches: Record<string, GraphValue> = {};
    let x: GraphValue = table.gather(0, isStep ? token : inputs.prompt).to(f32);
    for (const layer of layers) {
      const [queries, keys, values, merge] = ["q", "k", "v", "o"].map((name) =>
        weight(`${layer}.self_attn.${name}_proj`),
      );
      const [gate, up, down] = ["gate", "up", "down"].map((name) => weight(`${layer}.mlp.${name}_proj`));
      const heads = linear(norm(x, `${layer}.input_layernorm`), queries.concat(0, keys, values)).to(f32);
      const { out, cache } = isStep
        ? graph.call(attend, { heads: heads.reshape([-1, D]), turn, state, cache: inputs[layer], H })
        : attendToPrompt(graph, heads.reshape([count, -1, D]), turn, { H, G, D, length, cached });
      caches[layer] = cache;
      x = x.add(linear(out.reshape([-1, H * D]), merge));
      const normed = norm(x, `${layer}.post_attention_layernorm`);
      const gated = linear(normed, gate);
      x = x.add(linear(gated.div(gated.neg().exp().add(1)).mul(linear(normed, up)), down));
    }
    const last = isStep ? x : x.slice(0, sizes.sub(count, 1));
    const logits = linear(norm(last, "model.norm"), isTied ? table : weight("lm_head"));
    return { ...caches, logits, next: argMax(logits, graph).concat(0, position.add(1)) };
  };

  const model = graphModel("llama", declared, body, { device, fastMath: true, sizes: { tokens: { max: length } } });
  const cachesOf = (room: number): Record<string, Tensor> =>
    Object.fromEntries(layers.map((layer) => [layer, Tensor.zeros(cached, [2, G, room, D], device)]));
  const [caches, noPast] = [cachesOf(length), cachesOf(0)];
  const [noPrompt, ...states] = [0, 2, 2].map((count) => Tensor.zeros(i32, [4], device).slice(0, 0, count));
  const logits = Tensor.zeros(f32, [1, weights[`${embedding}.weight`].shape[0]], device);
  // Each cache is both an input and an output of a step, so its kernel updates it where it lies.
  const outputs = states.map((next) => ({ logits, next, ...caches }));
  // A step reads one state, and writes the likeliest next one to the other. So greedy decoding uploads nothing.
  const queues = await Promise.all(
    states.map((state, at) => model.prepare({ prompt: noPrompt, state, ...caches }, { outputs: outputs[1 - at] })),
  );
  let side = 0;
  /** What the next step's state holds. A run that is rejected leaves that unknown. */
  let held: ArrayLike<number> = [];
  return {
    logits,
    async start(prompt: readonly number[]): Promise<number> {
      if (prompt.length === 0) throw new Error("the prompt has no tokens");
      held = [];
      await model.run({ prompt, state: states[1 - side], ...noPast }, { outputs: outputs[side] });
      held = states[side].toArray();
      return held[0];
    },
    step(token: number, position: number): number {
      if (position >= length) throw new Error(`the cache holds ${length} tokens`);
      if (token !== held[0] || position !== held[1]) states[side].set(Tensor.from(i32, [2], [token, position], cpu));
      held = [];
      queues[side]();
      side = 1 - side;
      held = states[side].toArray();
      return held[0];
    },
    [Symbol.dispose]: () => model.dispose(),
  };
}
