/** What the importer can say of a value's elements before the model runs. */
import { isFloat, isInteger, type Operation, type Region, refuse, type Value } from "@core/ir";
import type { GraphBuilder } from "../builder/build.ts";
import type { GraphValue } from "../builder/value.ts";
import { Evaluator } from "../dialect/evaluate.ts";
import { Call, Convolution, hasFreeSizes, Matmul, Recur, Reduce } from "../dialect/ops.ts";
import { ArrayType, arrayType } from "../dialect/types.ts";
import { beforeViews } from "../dialect/views.ts";
import type { GivenInput } from "../plan/source.ts";
import { provesAtMost } from "../sizes/bounds.ts";
import { pinnedAll } from "../sizes/decisions.ts";
import { isNumber, type Size } from "../sizes/size.ts";
import { ShapeArithmetic } from "./shape-arithmetic.ts";

const mostKnownElements = 1 << 16;
const mostDecidingElements = 1 << 24;
/** An input with no more elements is a parameter, such as a count or a shape, and not data. */
const longestParameter = 64;

export class Knowledge {
  readonly #body: Region;
  readonly #given: readonly GivenInput[];
  readonly #evaluator: Evaluator;
  readonly #arithmetic = new ShapeArithmetic((value) => this.known(value));
  /** What depends on an input, and whether by way of a product. It is complete up to `#traced`. */
  readonly #variables: Map<Value, boolean>;
  /** What depends on a free size. */
  readonly #sized = new Set<Value>();
  #traced: Operation | undefined;

  constructor(body: Region, given: readonly GivenInput[]) {
    this.#body = body;
    this.#given = given;
    this.#evaluator = new Evaluator(({ position }) => given[position].elements());
    this.#variables = new Map(body.arguments.map((argument) => [argument, false]));
  }

  /** Whether it depends on no input and no free size. */
  isConstant(value: Value): boolean {
    return this.#dependence(value) === undefined && !this.#sized.has(value);
  }

  /** The elements of a constant, if they are few. */
  known(value: Value): number[] | undefined {
    const isFew = provesAtMost(arrayType(value).size, mostKnownElements);
    return isFew && this.isConstant(value) ? this.#evaluate(value) : undefined;
  }

  /** What a model takes from a shape is a constant if it takes only fixed extents, and any one free size costs no kernel. */
  simplest(value: GraphValue, graph: GraphBuilder): GraphValue {
    const sizes = this.#freeSizesOf(value.toValue());
    if (sizes?.every(isNumber) && sizes.every(Number.isSafeInteger)) return graph.from(value.dtype, value.shape, sizes);
    const isOneSize = sizes?.length === 1 && isInteger(value.dtype) && !isNumber(sizes[0]);
    return isOneSize ? graph.full(value.dtype, value.shape, sizes[0]) : value;
  }

  /** Whether it depends on a model's layers. */
  followsProduct(value: Value): boolean {
    return this.#dependence(value) === true;
  }

  /** Whether it depends on the model's data, which is too much to read on the host, or too seldom the same to compile for. */
  needsDevice(value: Value): boolean {
    const source = beforeViews(value);
    if (!source.producer && arrayType(source).size === arrayType(value).size) return false;
    const isParameter = (input: Value): boolean =>
      !isFloat(arrayType(input).element) && provesAtMost(arrayType(input).size, longestParameter);
    const inputs = this.#inputsBehind(value);
    if (this.followsProduct(value) || !inputs.every(isParameter)) return true;
    if (inputs.length === 0) return this.#followsFreeData(value) && !this.#freeSizesOf(value);
    // A list that is searched or counted is data, however short it is.
    if (this.#variablesBehind(value).some(({ producer }) => producer?.is(Reduce) && producer.kind !== "mul"))
      return true;
    for (const { position } of inputs) this.#given[position].lift?.();
    // What is left cannot be a free size. A flag has few values, and a mask has many.
    return this.#followsFreeData(value) || inputs.some((input) => !provesAtMost(arrayType(input).size, 1));
  }

  /** The elements, with free sizes among them where it can. The graph is specialised to any other input that they depend on. */
  sizesOf(value: GraphValue): Size[] {
    for (const { position } of this.#inputsBehind(value.toValue())) this.#given[position].lift?.();
    const sizes = this.#freeSizesOf(value.toValue());
    if (sizes) return sizes;
    if (value.size > mostDecidingElements) refuse(`${value} is too large to decide a shape`);
    return this.#evaluate(value.toValue());
  }

  decide(value: GraphValue): number[] {
    return [...pinnedAll(this.sizesOf(value))];
  }

  #evaluate(value: Value): number[] {
    return Array.from<number | bigint, number>(this.#evaluator.values(value), Number);
  }

  /** Of a value that depends on free sizes, and on nothing else. */
  #freeSizesOf(value: Value): Size[] | undefined {
    return this.#dependence(value) === undefined && this.#sized.has(value)
      ? this.#arithmetic.sizesOf(value)
      : undefined;
  }

  /** Whether it may depend on the elements of an input that are free sizes, or on an array of a free size. */
  #followsFreeData(value: Value): boolean {
    if (!this.#sized.has(value)) return false;
    if (this.#given.some(({ sizes }) => sizes)) return true;
    const reached = new Set([value]);
    for (const { producer } of reached)
      for (const operand of producer?.operands ?? []) if (this.#sized.has(operand)) reached.add(operand);
    return [...reached].some(({ type }) => type instanceof ArrayType && !isNumber(type.size));
  }

  #inputsBehind(value: Value): Value[] {
    return this.#variablesBehind(value).filter(({ producer }) => !producer);
  }

  #variablesBehind(value: Value): Value[] {
    const reached = new Set(this.#dependence(value) === undefined ? [] : [value]);
    for (const { producer } of reached)
      for (const operand of producer?.operands ?? []) if (this.#variables.has(operand)) reached.add(operand);
    return [...reached];
  }

  #dependence(value: Value): boolean | undefined {
    for (let op = this.#traced ? this.#traced.next : this.#body.first; op; op = op.next) {
      const sources = op.operands.flatMap((operand) => this.#variables.get(operand) ?? []);
      if (op.is(Call)) for (const result of op.results) this.#variables.set(result, true);
      else if (sources.length > 0)
        this.#variables.set(op.result, sources.includes(true) || op.is(Matmul) || op.is(Convolution) || op.is(Recur));
      if (hasFreeSizes(op) || op.operands.some((operand) => this.#sized.has(operand)))
        for (const result of op.results) this.#sized.add(result);
      this.#traced = op;
    }
    return this.#variables.get(value);
  }
}
