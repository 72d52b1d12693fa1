/** Models as users load them: a source of graphs, with a device and the library's kernels. */
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { cpu, reference } from "@backend/cpu";
import { callerLocation, type DType, isType, onBehalfOf, Refusal, refuse } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import {
  arrayType,
  buildGraph,
  CompilerThread,
  checkInputs,
  evaluateGraph,
  type GraphBuilder,
  GraphModel,
  type GraphValue,
  givenOf,
  type Model,
  type ModelOptions,
  type ModelSource,
  type NamedTensors,
  type OutputTypes,
  Planner,
  parseOnnx,
  pinnedAll,
  type RegisteredOperators,
  readOnnx,
  TakenTensors,
  ThreadCompiler,
  tunerOn,
} from "@frontend/graph";
import { checkOptions, entryPoint } from "@frontend/tracer";
import { graphKernels } from "@library/kernels";
import * as z from "zod";
import { isStored, loadStored } from "./ahead-of-time.ts";
import { device as deviceNamed } from "./devices.ts";

/** The options of `loadModel` and `graphModel`. */
export interface LoadOptions extends ModelOptions {
  /** A device or its name. By default it is `auto`: a card if one can be used, and else the cpu, with a warning. */
  readonly device?: Device | string;
}

const sizeRange = z
  .strictObject({ min: z.int().nonnegative().optional(), max: z.int().nonnegative().optional() })
  .refine(({ min = 0, max = Infinity }) => min <= max, "its min is at most its max");

const loadOptions = z.strictObject({
  device: z
    .union(
      [z.string(), z.custom<Device>((given) => typeof given === "object" && given !== null && "target" in given)],
      "it is a device or its name",
    )
    .optional(),
  fp16: z.boolean().optional(),
  bf16: z.boolean().optional(),
  tf32: z.boolean().optional(),
  fastMath: z.boolean().optional(),
  tune: z.boolean().optional(),
  sizes: z
    .union(
      [z.literal("fixed"), z.record(z.string(), sizeRange)],
      'it is "fixed", or ranges by name, as in { batch: { min: 1, max: 64 } }',
    )
    .optional(),
  onProgress: z
    .custom<ModelOptions["onProgress"]>((given) => typeof given === "function", "it is a function")
    .optional(),
});

interface FileOptions<Types extends OutputTypes> extends LoadOptions {
  readonly operators?: RegisteredOperators;
  /** The element types of the outputs that you read. They are checked against the file, and `run` then has them in its type. */
  readonly outputTypes?: Types;
}

const fileOptions = loadOptions.extend({
  outputTypes: z.record(z.string(), z.custom<DType>(isType, "it is an element type, such as f32")).optional(),
  operators: z
    .record(
      z.string(),
      z.custom<RegisteredOperators[string]>((given) => typeof given === "function", "it is a kernel or a function"),
    )
    .optional(),
});

const deviceOf = ({ device }: LoadOptions): Device => (typeof device === "object" ? device : deviceNamed(device));

export function modelOf(source: ModelSource, given: LoadOptions = {}): Model {
  const options = checkOptions(loadOptions, given, "a model");
  const device = deviceOf(options);
  const planner = new Planner(source, device, graphKernels, options, options.tune ? tunerOn(device) : undefined);
  return new GraphModel(source, planner, device, options, cpu);
}

/** It is there in the built package, and not in the source. */
const threadEntry = new URL("compiler-thread.mjs", import.meta.url);
let thread: CompilerThread | undefined;

async function compiledApart(file: string | Uint8Array, device: Device, options: LoadOptions): Promise<Model> {
  if (!thread || thread.hasFailed) thread = new CompilerThread(threadEntry);
  const { fp16, bf16, tf32, fastMath, sizes } = options;
  const [info, compiler] = await ThreadCompiler.open(thread, file, device, { fp16, bf16, tf32, fastMath, sizes });
  return new GraphModel(info, compiler, device, options, cpu);
}

/**
 * Reads an ONNX model from a file, or from its bytes, which it copies. Nothing is compiled until it first runs, but
 * a model with operators that cannot be is refused here.
 *
 * It also reads a `.tw` file, which `tilewright compile --output` writes, and which needs a card and its driver alone.
 */
export async function loadModel<const Types extends OutputTypes = OutputTypes>(
  from: string | URL | Uint8Array | ArrayBuffer,
  options: FileOptions<Types> = {},
): Promise<Model<Types>> {
  const { operators, outputTypes = {}, ...given } = checkOptions(fileOptions, options, "a model");
  const model = await open(fileOf(from), given, operators);
  for (const [name, dtype] of Object.entries(outputTypes)) {
    const declared = model.outputInfo?.find((output) => output.name === name);
    if (declared?.dtype === dtype) continue;
    model.dispose();
    const outputs = model.outputInfo?.map((output) => `${JSON.stringify(output.name)}: ${output.dtype?.name ?? "?"}`);
    throw new Refusal(`${model.name} declares no output ${JSON.stringify(name)} of ${dtype.name}`, {
      notes: [`its outputs are ${outputs?.join(", ")}`],
    });
  }
  return model as Model<Types>;
}

function fileOf(from: unknown): string | Uint8Array {
  if (from instanceof URL && from.protocol === "file:") return fileURLToPath(from);
  if (from instanceof ArrayBuffer) return new Uint8Array(from);
  if (typeof from === "string" || from instanceof Uint8Array) return from;
  throw new Refusal(`loadModel takes a path, a file: URL, a Uint8Array or an ArrayBuffer, not ${from}`);
}

/** One that is as its back end opened it, and that loads machine code. */
const takesMachineCode = (device: Device): boolean =>
  device === cpu
    ? cpu.target.processor !== undefined
    : device.loadBuilt !== undefined && /^(cuda|hip)(:\d+)?$/.test(device.name);

async function open(file: string | Uint8Array, options: LoadOptions, operators?: RegisteredOperators): Promise<Model> {
  const { device, ...compiling } = options;
  if (isStored(file)) return loadStored(file, device, compiling);
  const chosen = deviceOf(options);
  // Functions cannot go to another thread, and tuning needs the device.
  if (takesMachineCode(chosen) && !operators && !options.tune && existsSync(threadEntry))
    return compiledApart(file, chosen, options);
  const source =
    typeof file === "string" ? await readOnnx(file, operators) : parseOnnx(new Uint8Array(file), { operators });
  return modelOf(source, { ...options, device: chosen });
}

/** An extent that is a name may be anything. */
export type GraphDeclarations = Readonly<
  Record<string, { readonly dtype: DType; readonly shape: readonly (number | string)[] }>
>;

type GraphOutputs = Readonly<Record<string, GraphValue>>;
type TypesOf<Outputs extends GraphOutputs> = { [Name in keyof Outputs]: Outputs[Name]["dtype"] };

export type GraphBody<Declared extends GraphDeclarations, Outputs extends GraphOutputs = GraphOutputs> = (
  inputs: { readonly [Name in keyof Declared]: GraphValue<Declared[Name]["dtype"]> },
  graph: GraphBuilder,
) => Outputs;

export function graphSource<Declared extends GraphDeclarations>(
  name: string,
  declared: Declared,
  body: GraphBody<Declared>,
): ModelSource {
  const location = callerLocation();
  const inputs = Object.entries(declared).map(([input, { dtype, shape }]) => ({ name: input, dtype, shape }));
  const taken = new TakenTensors();
  return {
    name,
    inputs,
    specialise(given) {
      const shaped = Object.fromEntries(
        inputs.map(({ name: input, dtype }, at) => [input, { dtype, shape: given[at].shape }]),
      );
      return onBehalfOf(location, () => buildGraph(name, shaped, body as GraphBody<GraphDeclarations>, taken));
    },
  };
}

/** A model written in TypeScript. The body runs once for each shape of the inputs that the model meets. */
export const graphModel = entryPoint(
  <const Declared extends GraphDeclarations, Outputs extends GraphOutputs = GraphOutputs>(
    name: string,
    inputs: Declared,
    body: GraphBody<Declared, Outputs>,
    options?: LoadOptions,
  ): Model<TypesOf<Outputs>> => {
    const isDeclared = (input: GraphDeclarations[string]): boolean =>
      isType(input?.dtype) && Array.isArray(input.shape);
    if (typeof name !== "string" || typeof body !== "function" || !Object.values(inputs ?? [null]).every(isDeclared))
      refuse("write graphModel(name, { x: { dtype, shape } }, ({ x }) => ({ y }))");
    return modelOf(graphSource(name, inputs, body), options) as Model<TypesOf<Outputs>>;
  },
  "graphModel",
);

/** What the reference evaluator makes of a model, with no pass and no kernel. */
export function evaluateModel(source: ModelSource, inputs: NamedTensors): Record<string, Tensor> {
  const given = checkInputs(source, inputs).map(givenOf);
  const graph = source.specialise(given, "host");
  const outputs = evaluateGraph(
    graph,
    given.map(({ elements }) => elements()),
    reference,
  );
  const shapes = graph.body.terminator.operands.map((value) => pinnedAll(arrayType(value).shape));
  return Object.fromEntries(
    outputs.map(({ dtype, bytes }, at) => [graph.outputs[at], Tensor.fromBytes(dtype, shapes[at], bytes, cpu)]),
  );
}
