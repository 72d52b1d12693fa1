/** One step of a Llama as a graph, and the decoder that runs it. Only the tensors' contents change from token to token. */
import {
  cpu,
  type Device,
  type DType,
  f32,
  type GraphBuilder,
  type GraphValue,
  graphModel,
  i32,
  Tensor,
} from "tilewright";
import { attendAndRemember } from "./attend.ts";
import { type Config, checkConfig, frequencies } from "./config.ts";

/** By their names in the `transformers` library. */
export type Weights = Readonly<Record<string, Tensor>>;

export interface DecoderOptions {
  readonly device: Device;
  /** How many tokens the cache holds. */
  readonly length: number;
  /** The type of the cache. The weights stay as they are stored, and all else is f32. */
  readonly cached: DType;
}

export interface Decoder extends Disposable {
  /** The scores of the latest step. */
  readonly logits: Tensor;
  /** Takes the token at a position, after those before it, and gives the likeliest next one. */
  step(token: number, position: number): number;
}

/** The place of a row's greatest element, the first if there are several. Pieces of the row are searched side by side. */
function argMax(row: GraphValue, graph: GraphBuilder): GraphValue {
  const pieces = row.pad(1, 0, -row.size & 1023, -Infinity).reshape([-1, 1024]);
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

  const cacheShape = [2, G, length, D];
  const declared = Object.fromEntries([
    ["state", { dtype: i32, shape: [2] }],
    ...layers.map((layer) => [layer, { dtype: cached, shape: cacheShape }]),
  ]);

  const body = (inputs: Readonly<Record<string, GraphValue>>, graph: GraphBuilder): Record<string, GraphValue> => {
    const weight = (name: string): GraphValue => {
      if (!weights[`${name}.weight`]) throw new Error(`the weights have no ${name}.weight`);
      return graph.constant(weights[`${name}.weight`]);
    };
    const linear = (x: GraphValue, matrix: GraphValue): GraphValue => x.matmul(matrix.to(f32).transposed);
    const norm = (x: GraphValue, name: string): GraphValue =>
      x.mul(x.mul(x).mean(1).add(config.rms_norm_eps).rsqrt()).mul(weight(name).to(f32));

    const [token, position] = [0, 1].map((at) => inputs.state.slice(0, at, at + 1).to(i32));
    const turn = graph.constant(turns).gather(0, position).reshape([2, D]);
    const table = weight(embedding);
    const caches: Record<string, GraphValue> = {};
    let x: GraphValue = table.gather(0, token).to(f32);
    for (const layer of layers) {
      const [queries, keys, values, merge] = ["q", "k", "v", "o"].map((name) =>
        weight(`${layer}.self_attn.${name}_proj`),
      );
      const [gate, up, down] = ["gate", "up", "down"].map((name) => weight(`${layer}.mlp.${name}_proj`));
      const heads = linear(norm(x, `${layer}.input_layernorm`), queries.concat(0, keys, values))
        .reshape([-1, D])
        .to(f32);
      const { out, cache } = graph.call(attend, { heads, turn, position, cache: inputs[layer], H });
      caches[layer] = cache;
      x = x.add(linear(out.reshape([1, -1]), merge));
      const normed = norm(x, `${layer}.post_attention_layernorm`);
      const gated = linear(normed, gate);
      x = x.add(linear(gated.div(gated.neg().exp().add(1)).mul(linear(normed, up)), down));
    }
    const logits = linear(norm(x, "model.norm"), isTied ? table : weight("lm_head"));
    return { ...caches, logits, next: argMax(logits, graph) };
  };

  const model = graphModel("llama", declared, body, { device, fastMath: true });
  // Each cache is both an input and an output, so its kernel updates it where it lies.
  const caches = Object.fromEntries(layers.map((layer) => [layer, Tensor.zeros(cached, cacheShape, device)]));
  const [state, next] = [Tensor.zeros(i32, [4], device).slice(0, 0, 2), Tensor.zeros(i32, [4], device).slice(0, 0, 1)];
  const logits = Tensor.zeros(f32, [1, weights[`${embedding}.weight`].shape[0]], device);
  const queue = await model.prepare({ state, ...caches }, { outputs: { logits, next, ...caches } });
  return {
    logits,
    step(token: number, position: number): number {
      if (position >= length) throw new Error(`the cache holds ${length} tokens`);
      state.set(Tensor.from(i32, [2], [token, position], cpu));
      queue();
      return next.toArray()[0];
    },
    [Symbol.dispose]: () => model.dispose(),
  };
}
