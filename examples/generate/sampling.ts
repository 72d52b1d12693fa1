/** How the next token is chosen. The names and the defaults are those of the `transformers` library. */

/** What a model's `generation_config.json` says. */
export interface GenerationConfig {
  readonly eos_token_id?: number | readonly number[] | null;
  readonly max_new_tokens?: number | null;
  readonly do_sample?: boolean | null;
  readonly temperature?: number | null;
  readonly top_k?: number | null;
  readonly top_p?: number | null;
  readonly min_p?: number | null;
  readonly repetition_penalty?: number | null;
}

/** Whether the token is simply the one of the greatest logit, which the graph finds itself. */
export const isGreedy = (config: GenerationConfig): boolean =>
  !config.do_sample && (config.repetition_penalty ?? 1) === 1;

/** `seen` are the tokens so far, the prompt's included. `random` is uniform from 0 up to 1. */
export function choose(
  logits: ArrayLike<number>,
  seen: readonly number[],
  config: GenerationConfig,
  random: number,
): number {
  const [scores, penalty] = [Float64Array.from(logits), config.repetition_penalty ?? 1];
  for (const token of new Set(seen)) scores[token] *= scores[token] < 0 ? penalty : 1 / penalty;
  const ranked = [...scores.keys()].sort((a, b) => scores[b] - scores[a]);
  if (!config.do_sample) return ranked[0];

  const topK = config.top_k === undefined ? 50 : config.top_k || ranked.length;
  const weights = ranked
    .slice(0, topK)
    .map((token) => Math.exp((scores[token] - scores[ranked[0]]) / (config.temperature ?? 1)));
  const cumulative = [...weights];
  for (let at = 1; at < cumulative.length; at++) cumulative[at] += cumulative[at - 1];
  const sum = cumulative[cumulative.length - 1];
  const last = weights.findLastIndex(
    (weight, at) => at === 0 || (cumulative[at - 1] < (config.top_p ?? 1) * sum && weight >= (config.min_p ?? 0)),
  );
  return ranked[cumulative.findIndex((reach, at) => at === last || reach > random * cumulative[last])];
}
