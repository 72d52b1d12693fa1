/** The parts of `onnx.proto` that say what a model computes. The numbers are its fields'. */
import { type ExternalReader, StoredTensor } from "./tensor.ts";
import { Message, WireError } from "./wire.ts";

export type AttributeValue =
  | { readonly kind: "floats"; readonly floats: readonly number[] }
  | { readonly kind: "integers"; readonly integers: readonly bigint[] }
  | { readonly kind: "text"; readonly text: string }
  | { readonly kind: "texts"; readonly texts: readonly string[] }
  | { readonly kind: "tensor"; readonly tensor: StoredTensor }
  | { readonly kind: "graph"; readonly graph: OnnxGraph }
  /** Inside a function, that attribute of the call. */
  | { readonly kind: "reference"; readonly to: string }
  | { readonly kind: "other" };

export type Attributes = ReadonlyMap<string, AttributeValue>;

export interface OnnxNode {
  readonly name: string;
  /** With its domain in front, unless that is ONNX's own, and any overload behind. */
  readonly operator: string;
  /** An empty name stands for one that is left out. */
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  readonly attributes: Attributes;
  /** Its number among the nodes that draw random numbers. */
  readonly draw?: number;
}

export interface ValueInfo {
  readonly name: string;
  /** Undefined unless it is a tensor. */
  readonly elementType: number | undefined;
  readonly shape: readonly (number | string | undefined)[] | undefined;
}

export interface OnnxGraph {
  readonly nodes: readonly OnnxNode[];
  readonly initialisers: readonly StoredTensor[];
  readonly hasSparseInitialisers: boolean;
  readonly inputs: readonly ValueInfo[];
  readonly outputs: readonly string[];
  readonly outputInfo: readonly ValueInfo[];
}

export interface OnnxFunction {
  readonly opset: number | undefined;
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  readonly defaults: Attributes;
  readonly nodes: readonly OnnxNode[];
}

export interface OnnxModel {
  /** The version of ONNX's own operators. */
  readonly opset: number | undefined;
  readonly graph: OnnxGraph;
  /** By the `operator` of the nodes that call them. */
  readonly functions: ReadonlyMap<string, OnnxFunction>;
  /** Every tensor in the file, wherever it stands. */
  readonly tensors: readonly StoredTensor[];
}

const isStandard = (domain: string): boolean => domain === "" || domain === "ai.onnx";

const operatorName = (domain: string, name: string, overload: string): string =>
  `${isStandard(domain) ? "" : `${domain}.`}${name}${overload && `:${overload}`}`;

const opsetOf = (imports: readonly Message[]): number | undefined =>
  imports.find((entry) => isStandard(entry.text(1)))?.integer(2);

function valueInfoOf(info: Message): ValueInfo {
  const type = info.message(2);
  const tensor = type.message(1);
  const extentOf = (axis: Message): number | string | undefined =>
    axis.has(1) && axis.integer(1) >= 0 ? axis.integer(1) : axis.text(2) || undefined;
  return {
    name: info.text(1),
    elementType: type.has(1) ? tensor.integer(1) : undefined,
    shape: tensor.has(2) ? tensor.message(2).messages(1).map(extentOf) : undefined,
  };
}

/** Protocol Buffers' own readers stop at this depth too. */
export const deepestNesting = 100;

/** Undefined if the message has no graph. */
export function decodeModel(bytes: Uint8Array, external: ExternalReader): OnnxModel | undefined {
  const tensors: StoredTensor[] = [];
  const tensorOf = (message: Message): StoredTensor => tensors[tensors.push(new StoredTensor(message, external)) - 1];

  function attributeOf(attribute: Message, depth: number): AttributeValue {
    if (attribute.text(21)) return { kind: "reference", to: attribute.text(21) };
    switch (attribute.integer(20)) {
      case 1:
        return { kind: "floats", floats: [attribute.floats(2).at(-1) ?? 0] };
      case 2:
        return { kind: "integers", integers: [attribute.integers(3).at(-1) ?? 0n] };
      case 3:
        return { kind: "text", text: attribute.text(4) };
      case 4:
        return { kind: "tensor", tensor: tensorOf(attribute.message(5)) };
      case 5:
        return { kind: "graph", graph: graphOf(attribute.message(6), depth + 1) };
      case 6:
        return { kind: "floats", floats: attribute.floats(7) };
      case 7:
        return { kind: "integers", integers: attribute.integers(8) };
      case 8:
        return { kind: "texts", texts: attribute.texts(9) };
      default:
        return { kind: "other" };
    }
  }

  const attributesOf = (attributes: readonly Message[], depth: number): Attributes =>
    new Map(attributes.map((attribute) => [attribute.text(1), attributeOf(attribute, depth)]));

  const nodeOf = (node: Message, depth: number): OnnxNode => ({
    name: node.text(3),
    operator: operatorName(node.text(7), node.text(4), node.text(8)),
    inputs: node.texts(1),
    outputs: node.texts(2),
    attributes: attributesOf(node.messages(5), depth),
  });

  function graphOf(graph: Message, depth: number): OnnxGraph {
    if (depth > deepestNesting) throw new WireError(false);
    return {
      nodes: graph.messages(1).map((node) => nodeOf(node, depth)),
      initialisers: graph.messages(5).map(tensorOf),
      hasSparseInitialisers: graph.has(15),
      inputs: graph.messages(11).map(valueInfoOf),
      outputs: graph.messages(12).map((info) => info.text(1)),
      outputInfo: graph.messages(12).map(valueInfoOf),
    };
  }

  const functionOf = (definition: Message): [string, OnnxFunction] => [
    operatorName(definition.text(10), definition.text(1), definition.text(13)),
    {
      opset: opsetOf(definition.messages(9)),
      inputs: definition.texts(4),
      outputs: definition.texts(5),
      defaults: attributesOf(definition.messages(11), 0),
      nodes: definition.messages(7).map((node) => nodeOf(node, 0)),
    },
  ];

  const model = new Message(bytes);
  if (!model.has(7)) return undefined;
  const [graph, functions] = [graphOf(model.message(7), 0), new Map(model.messages(25).map(functionOf))];
  return { opset: opsetOf(model.messages(8)), graph, functions, tensors };
}
