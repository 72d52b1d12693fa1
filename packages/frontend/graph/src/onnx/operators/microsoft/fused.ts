/** What ONNX Runtime's optimiser fuses. Each is taken apart again, for our own fusion. */
import { i32, refuse } from "@core/ir";
import type { GraphValue } from "../../../builder/value.ts";
import { pinned } from "../../../sizes/decisions.ts";
import { activationNamed, gelu, swish } from "../activations.ts";
import { convolutions } from "../convolutions.ts";
import { layerNorm, rmsNorm } from "../norms.ts";
import {
  along,
  around,
  axesFrom,
  expectRank,
  flag,
  float,
  floats,
  ignored,
  integer,
  needed,
  type Operator,
  type OperatorTable,
  operator,
  text,
  wide,
  widely,
} from "../operator.ts";
import { products } from "../products.ts";

const epsilon = float(1e-12);

const sumOf = (first: GraphValue, ...others: readonly (GraphValue | undefined)[]): GraphValue =>
  others.reduce<GraphValue>((sum, term) => (term ? sum.add(wide(term)) : sum), wide(first));

const biasedGelu = (approximate: "none" | "tanh"): Operator =>
  operator(1, {}, ([x, bias]) => gelu(sumOf(x, bias), { approximate }).to(x.dtype));

function factorOf(x: GraphValue, transposesBatch: boolean, transposes: boolean): GraphValue {
  const batched = transposesBatch ? x.moveAxis(0, -2) : x;
  return transposes && x.rank > 1 ? batched.transposed : batched;
}

const fusedMatMul = operator(
  2,
  { alpha: float(1), transA: flag(false), transB: flag(false), transBatchA: flag(false), transBatchB: flag(false) },
  ([a, b], options) => {
    const [left, right] = [
      factorOf(a, options.transBatchA, options.transA),
      factorOf(b, options.transBatchB, options.transB),
    ];
    const product = left.matmul(right, { to: wide(a).dtype });
    return (options.alpha === 1 ? product : product.mul(options.alpha)).to(a.dtype);
  },
);

export const fused: OperatorTable = {
  Gelu: biasedGelu("none"),
  BiasGelu: biasedGelu("none"),
  FastGelu: biasedGelu("tanh"),
  QuickGelu: operator(1, { alpha: float(1.702) }, ([input], { alpha }) => widely(input, (x) => swish(x, alpha))),
  GemmFastGelu: operator(2, {}, ([x, weights, bias]) =>
    gelu(sumOf(x.matmul(weights, { to: wide(x).dtype }), bias), { approximate: "tanh" }).to(x.dtype),
  ),
  BiasSplitGelu: operator(2, {}, ([x, bias]) => {
    const [sum, half] = [sumOf(x, bias), bias.size / 2];
    return sum
      .slice(-1, 0, half)
      .mul(gelu(sum.slice(-1, half), { approximate: "none" }))
      .to(x.dtype);
  }),
  BiasAdd: operator(3, {}, ([x, bias, skip]) => sumOf(x, bias, skip).to(x.dtype)),
  SkipLayerNormalization: operator(3, { epsilon }, ([x, skip, scale, shift, bias], options) => {
    const sum = sumOf(x, skip, bias);
    const [y, mean, factor] = layerNorm(sum, [-1], options.epsilon, scale, shift);
    return [y.to(x.dtype), mean, factor, sum.to(x.dtype)];
  }),
  SkipSimplifiedLayerNormalization: operator(3, { epsilon }, ([x, skip, scale, bias], options, { graph }) => {
    const sum = sumOf(x, skip, bias);
    const [y, factor] = rmsNorm(sum, [-1], options.epsilon, scale);
    return [y.to(x.dtype), graph.full(factor.dtype, factor.sizes, 0), factor, sum.to(x.dtype)];
  }),
  EmbedLayerNormalization: operator(1, { epsilon, mask_index_type: ignored }, (inputs, options, { graph }) => {
    const [tokens, segments, words, places, kinds, scale, shift, mask, positions] = inputs;
    if (!words || !places || !scale) return refuse("its tables of words and positions, or its scale, are missing");
    expectRank(tokens, 2, 2);
    const rowsOf = (table: GraphValue, ids: GraphValue): GraphValue =>
      table.gatherOrZero(0, ids.indexing(table.sizes[0], 0));
    const placed = positions ? rowsOf(places, positions) : places.slice(0, 0, tokens.sizes[1]);
    const sum = sumOf(rowsOf(words, tokens), placed, kinds && segments && rowsOf(kinds, segments));
    const lengths = mask ? mask.eq(1).to(i32).sum(1).squeeze(1) : graph.full(i32, [tokens.sizes[0]], 0);
    return [layerNorm(sum, [-1], options.epsilon, scale, shift)[0].to(words.dtype), lengths, sum.to(words.dtype)];
  }),
  GroupNorm: operator(
    3,
    { activation: needed(flag()), channels_last: flag(true), epsilon: float(1e-5), groups: needed(integer()) },
    ([input, scale, shift], { activation, channels_last, groups, ...options }, { graph }) => {
      const x = wide(channels_last ? input.moveAxis(-1, 1) : input);
      const grouped = x.reshape([x.sizes[0], groups, pinned(x.sizes[1]) / groups, ...x.sizes.slice(2)]);
      const [standard] = layerNorm(grouped, axesFrom(2, grouped.rank), options.epsilon, graph.full(x.dtype, [], 1));
      const y = standard
        .reshape(x.sizes)
        .mul(along(wide(scale), 1, x.rank))
        .add(along(wide(shift), 1, x.rank));
      return (activation ? swish(y, 1) : y).to(input.dtype).moveAxis(1, channels_last ? -1 : 1);
    },
  ),
  FusedMatMul: fusedMatMul,
  TransposeMatMul: fusedMatMul,
  FusedGemm: around(
    products.Gemm,
    2,
    { activation: needed(text()), activation_alpha: float(), activation_beta: float(), activation_gamma: float() },
    (inputs, gemm, { activation, activation_alpha, activation_beta, activation_gamma }) =>
      widely(
        gemm(...inputs),
        activationNamed(activation).formula(activation_alpha, activation_beta ?? activation_gamma),
      ),
  ),
  FusedConv: around(
    convolutions.Conv,
    2,
    { activation: text(), activation_params: floats([]) },
    ([x, filters, bias, residual], conv, options) => {
      const sum = sumOf(conv(x, filters, bias), residual);
      return (
        options.activation ? activationNamed(options.activation).formula(...options.activation_params)(sum) : sum
      ).to(x.dtype);
    },
  ),
};
