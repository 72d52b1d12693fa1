/** What a Llama-family model's `config.json` says of its architecture. */

interface Rotary {
  readonly rope_type?: string;
  readonly rope_theta?: number;
  readonly factor?: number;
  readonly low_freq_factor?: number;
  readonly high_freq_factor?: number;
  readonly original_max_position_embeddings?: number;
}

export interface Config {
  readonly model_type: string;
  readonly hidden_act: string;
  readonly hidden_size: number;
  readonly num_hidden_layers: number;
  readonly num_attention_heads: number;
  readonly num_key_value_heads?: number | null;
  readonly head_dim?: number | null;
  readonly rms_norm_eps: number;
  readonly max_position_embeddings: number;
  readonly attention_bias?: boolean;
  readonly mlp_bias?: boolean;
  readonly tie_word_embeddings?: boolean;
  readonly eos_token_id?: number | readonly number[];
  readonly rope_theta?: number;
  readonly rope_scaling?: Rotary | null;
  readonly rope_parameters?: Rotary;
}

export function checkConfig({ model_type, hidden_act, attention_bias, mlp_bias }: Config): void {
  if (model_type !== "llama")
    throw new Error(`this runs models of the type "llama", and not ${JSON.stringify(model_type)}`);
  if (hidden_act !== "silu" || attention_bias || mlp_bias) throw new Error("this runs models with SiLU and no biases");
}

/** By how much each pair of a head's elements turns from one position to the next. */
export function frequencies(config: Config, size: number): number[] {
  const rotary = config.rope_parameters ?? config.rope_scaling ?? {};
  const {
    rope_type: type = config.rope_scaling ? "unnamed" : "default",
    rope_theta: base = config.rope_theta ?? 10000,
  } = rotary;
  const plain = Array.from({ length: size / 2 }, (_, pair) => base ** ((-2 * pair) / size));
  if (type === "default") return plain;
  if (type !== "llama3") throw new Error(`rotary scaling of the type ${JSON.stringify(type)} is not supported`);
  // Llama 3 slows the pairs that made few turns in its first training, and blends those between.
  const {
    factor = 1,
    low_freq_factor: few = 1,
    high_freq_factor: many = 4,
    original_max_position_embeddings: trained = 8192,
  } = rotary;
  return plain.map((frequency) => {
    const kept = Math.min(Math.max(((trained * frequency) / (2 * Math.PI) - few) / (many - few), 0), 1);
    return frequency * (kept + (1 - kept) / factor);
  });
}
