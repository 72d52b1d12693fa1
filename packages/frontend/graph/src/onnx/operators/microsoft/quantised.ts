/** ONNX Runtime's quantised operators. */
import { checkAxis, type DType, f32, i32, refuse, u2, u4, u8 } from "@core/ir";
import type { GraphValue } from "../../../builder/value.ts";
import { agree, pinned } from "../../../sizes/decisions.ts";
import { activations } from "../activations.ts";
import { arithmetic } from "../arithmetic.ts";
import { convolutions } from "../convolutions.ts";
import {
  around,
  asTensor,
  axesFrom,
  expectRank,
  expectShape,
  flag,
  float,
  ignored,
  integer,
  needed,
  type Operator,
  type OperatorTable,
  only,
  operator,
  refuseGiven,
  wide,
} from "../operator.ts";
import {
  dequantised,
  dynamicallyQuantised,
  integerProduct,
  productScale,
  quantisation,
  quantised,
  realProduct,
  requantised,
  scalarOf,
  single,
} from "../quantisation.ts";
import { quantisedLstm } from "../sequences/recurrent.ts";

type Optional = GraphValue | undefined;

const asReal = (x: Optional, scale: Optional, zero: Optional): GraphValue =>
  dequantised(asTensor(x), scalarOf(asTensor(scale), "scale"), zero && scalarOf(zero, "zero point"));

const asCodes = (y: GraphValue, scale: Optional, zero: Optional, output_dtype: DType): GraphValue =>
  quantised(y, scalarOf(asTensor(scale), "output's scale"), zero && scalarOf(zero, "output's zero point"), {
    axis: 0,
    block_size: 0,
    output_dtype,
  });

/** Each of its `count` inputs comes with a scale and a zero point, and then come those of the result. */
const qLinear = (real: Operator, count: number): Operator =>
  around(real, 2, { channels_last: flag(false) }, (inputs, inner, { channels_last }) => {
    const reals = Array.from({ length: count }, (_, at) =>
      asReal(inputs[3 * at], inputs[3 * at + 1], inputs[3 * at + 2]),
    );
    const y = channels_last ? inner(reals[0].moveAxis(-1, 1)).moveAxis(1, -1) : inner(...reals);
    return asCodes(y, inputs[3 * count], inputs[3 * count + 1], inputs[0].dtype);
  });

function codeType(bits: number): DType {
  return (
    [u2, u4, u8].find((dtype) => dtype.bits === bits) ?? refuse(`it has ${bits} bits, and 2, 4 and 8 are supported`)
  );
}

const blockSize = (size: number): number =>
  size > 0 ? size : refuse(`its block_size is ${size}, and must be positive`);

function withCount(x: GraphValue, shape: readonly number[], name: string): GraphValue {
  return agree(x.count, shape[0] * shape[1]) ? x.reshape(shape) : expectShape(x, shape, name);
}

/** Its activations are never rounded, so `accuracy_level`, which only allows that, changes nothing. */
const matMulNBits = operator(
  3,
  {
    K: needed(integer()),
    N: needed(integer()),
    bits: integer(4),
    block_size: needed(integer()),
    accuracy_level: ignored,
    weight_prepacked: only(0),
  },
  ([a, bytes, scales, zeros, groups, bias], { K, N, bits, block_size }, { graph }) => {
    refuseGiven({ g_idx: groups });
    const [type, blocks] = [codeType(bits), Math.ceil(K / blockSize(block_size))];
    const unpacked = (x: GraphValue, count: number, name: string): GraphValue =>
      withCount(x, [N, Math.ceil((count * bits) / 8)], name)
        .bitcast(type)
        .slice(1, 0, count);
    const zero = !zeros
      ? graph.full(f32, [], 2 ** (bits - 1))
      : zeros.dtype === u8
        ? unpacked(zeros, blocks, "zero points")
        : withCount(zeros, [N, blocks], "zero points");
    const codes = unpacked(bytes, blocks * block_size, "weights").slice(1, 0, K);
    const weights = dequantised(codes, withCount(scales, [N, blocks], "scales"), zero, { axis: 1, block_size });
    const product = a.matmul(weights.to(a.dtype).transposed, { to: wide(a).dtype });
    return (bias ? product.add(wide(expectShape(bias, [N], "bias"))) : product).to(a.dtype);
  },
);

/** It gathers first, so the table stays narrow. An index out of range rejects the run, as in any gather. */
const gatherBlockQuantized = operator(
  3,
  { bits: integer(4), block_size: integer(128), gather_axis: integer(0), quantize_axis: integer(1) },
  ([table, indices, scales, zeros], { bits, ...options }, { graph }) => {
    const [axis, blocked] = [options.gather_axis, options.quantize_axis].map((each) => checkAxis(each, table.rank));
    const isBytes = table.dtype === u8;
    const unpacked = (x: GraphValue): GraphValue => (isBytes ? x.bitcast(codeType(bits)) : x);
    const block_size = blockSize(options.block_size || pinned(unpacked(table).sizes[blocked]));
    const zerosOf = (x: GraphValue): GraphValue => unpacked(x).slice(-1, 0, scales.sizes[scales.rank - 1]);
    const usual = isBytes ? graph.full(f32, [], 2 ** (bits - 1)) : undefined;
    expectRank(scales, table.rank, table.rank);
    if (axis === blocked || scales.sizes[axis] !== table.sizes[axis]) {
      const whole = dequantised(unpacked(table), scales, zeros ? zerosOf(zeros) : usual, { axis: blocked, block_size });
      return whole.gather(axis, indices).to(scales.dtype);
    }
    const taken = (x: GraphValue): GraphValue => x.gather(axis, indices);
    const by = { axis: blocked < axis ? blocked : blocked + indices.rank - 1, block_size };
    return dequantised(taken(unpacked(table)), taken(scales), zeros ? taken(zerosOf(zeros)) : usual, by).to(
      scales.dtype,
    );
  },
);

export const fusedQuantised: OperatorTable = {
  QuantizeLinear: quantisation.QuantizeLinear,
  DequantizeLinear: quantisation.DequantizeLinear,
  MatMulNBits: matMulNBits,
  GatherBlockQuantized: gatherBlockQuantized,
  DynamicQuantizeLSTM: quantisedLstm,
  DynamicQuantizeMatMul: operator(3, {}, ([a, b, scale, zero, bias]) =>
    realProduct(dynamicallyQuantised(a), [b, scale, zero], bias),
  ),
  MatMulIntegerToFloat: operator(4, {}, ([a, b, aScale, bScale, aZero, bZero, bias]) =>
    realProduct([a, aScale, aZero], [b, bScale, bZero], bias),
  ),
  QGemm: operator(
    5,
    { alpha: float(1), transA: flag(false), transB: flag(false) },
    ([given, aScale, aZero, weights, bScale, bZero, c, scale, zero], { alpha, transA, transB }) => {
      const [a, b] = [transA ? given.transposed : given, transB ? weights.transposed : weights];
      const product = integerProduct(a, b, aZero, bZero);
      const [sums, unit] = [c ? product.add(c.to(i32)) : product, productScale(a, aScale.mul(alpha), b, bScale)];
      return scale && zero ? requantised(sums, unit, scale, zero) : single(sums).mul(unit);
    },
  ),
  QLinearConv: around(
    quantisation.QLinearConv,
    8,
    { channels_last: flag(false) },
    ([x, ...others], inner, { channels_last }) =>
      channels_last ? inner(x.moveAxis(-1, 1), ...others).moveAxis(1, -1) : inner(x, ...others),
  ),
  QLinearAdd: qLinear(arithmetic.Add, 2),
  QLinearMul: qLinear(arithmetic.Mul, 2),
  QLinearSigmoid: qLinear(activations.Sigmoid, 1),
  QLinearLeakyRelu: qLinear(activations.LeakyRelu, 1),
  QLinearAveragePool: qLinear(convolutions.AveragePool, 1),
  QLinearGlobalAveragePool: qLinear(convolutions.GlobalAveragePool, 1),
  QLinearSoftmax: operator(
    2,
    { axis: integer(), opset: needed(integer()) },
    ([x, xScale, xZero, scale, zero], { axis, opset }) => {
      const first = checkAxis(axis ?? (opset < 13 ? 1 : -1), x.rank);
      return asCodes(
        asReal(x, xScale, xZero).softmax(opset < 13 ? axesFrom(first, x.rank) : first),
        scale,
        zero,
        x.dtype,
      );
    },
  ),
  QLinearConcat: operator(3, { axis: needed(integer()) }, ([scale, zero, ...parts], { axis }) => {
    const [first, ...others] = parts.flatMap((part, at) =>
      at % 3 === 0 ? [asReal(part, parts[at + 1], parts[at + 2])] : [],
    );
    return asCodes(first.concat(axis, ...others), scale, zero, zero.dtype);
  }),
  QLinearWhere: operator(9, {}, ([condition, x, xScale, xZero, y, yScale, yZero, scale, zero]) =>
    asCodes(condition.select(asReal(x, xScale, xZero), asReal(y, yScale, yZero)), scale, zero, x.dtype),
  ),
};
