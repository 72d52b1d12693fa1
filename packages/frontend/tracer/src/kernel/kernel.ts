/** A kernel as its callers see it: a function of named tensors, which traces and compiles when it first must. */
import { callerLocation, Refusal, refuse, verify } from "@core/ir";
import {
  argumentsInBytes,
  type Binding,
  binder,
  type Device,
  type Executable,
  inBytes,
  type TargetInfo,
  Tensor,
  type Variant,
  withDerivedSizes,
} from "@core/runtime";
import { createProgram, type ProgramOp, signatureOf, TensorType } from "@dialect/gpu-layout/block";
import { callUsers, entryPoint } from "../calls/entry-points.ts";
import { type Advice, watching } from "../logic/index.ts";
import { packed } from "../values/placement.ts";
import { Trace } from "../values/trace.ts";
import { Tile, View } from "../values/traced.ts";
import { checkImpliedStrides, type PointerAccess, pointerAccesses } from "./implied-strides.ts";
import { compilerOptions, type KernelOptions } from "./kernel-options.ts";
import {
  type Arguments,
  type Body,
  type Declarations,
  type KernelSignature,
  type Outputs,
  signatureFor,
  specialise,
} from "./parameters.ts";
import { requireFormulas } from "./size-formulas.ts";

type NamedSizes = Readonly<Record<string, number>>;

/** A function of named tensors. It is traced and compiled when it first meets a device, or tensors of a new alignment. */
export interface Kernel<P extends Declarations = Declarations> {
  /** Queues one run on the tensors' device. `device` is needed only where no tensor is passed. */
  (args: Arguments<P>, device?: Device): Outputs<P>;
  /** @internal */
  readonly signature: KernelSignature;
  readonly options: KernelOptions<P>;
  /** @internal The program as its language wrote it, before any lowering. */
  trace(target: TargetInfo, staticSizes?: NamedSizes): ProgramOp;
  /** @internal The verified block-level program. It is the caller's to change. */
  program(target: TargetInfo, staticSizes?: NamedSizes): ProgramOp;
  /** The same kernel, with these options in place of those that it has. */
  withOptions(options: KernelOptions<P>): Kernel<P>;
  /** What a call with these arguments would launch. They are checked as in a call, and nothing is written. */
  executable(args: Arguments<P>, device?: Device): Executable;
  /** The same, compiled off the JavaScript thread where the device can, so that several kernels compile side by side. */
  executableAsync(args: Arguments<P>, device?: Device): Promise<Executable>;
}

/** Where a kernel's programs come from. */
interface Source {
  readonly signature: KernelSignature;
  trace(target: TargetInfo, staticValues: readonly number[]): ProgramOp;
  lower(program: ProgramOp): void;
}

export type KernelMaker = <const P extends Declarations>(
  name: string,
  parameters: P,
  body: Body<NoInfer<P>>,
  options?: KernelOptions<NoInfer<P>>,
) => Kernel<P>;

/** What to write for JavaScript's statements, in the language whose words are under `namespace`. */
export const kernelAdvice = (namespace: string): Advice => ({
  branch: `${namespace}.if(p, () => …), or p.select(a, b)`,
  loop: `write for (const i of ${namespace}.while(() => p)), or ${namespace}.serial(n) to count`,
});

/**
 * The `kernel` function of a language, whose own ops `lower` replaces by those of the block level. With `advice`, the
 * source of its kernels is searched for JavaScript's logic on traced values.
 */
export function kernelMaker(lower: (program: ProgramOp) => void, advice?: Advice): KernelMaker {
  return entryPoint((name, parameters, body, options = {}) => {
    if (typeof name !== "string" || !parameters || typeof body !== "function")
      refuse("write kernel(name, parameters, body)");
    const location = callerLocation();
    const signature = signatureFor(name, parameters);
    const trace = (target: TargetInfo, staticValues: readonly number[]): ProgramOp => {
      const program = createProgram(inBytes(specialise(signature, staticValues)), undefined, location);
      Trace.record(program, target, () =>
        watching(advice, () => runBody(body, parameters, program, signature, staticValues)),
      );
      return program;
    };
    return createKernel({ signature, trace, lower }, options);
  }, "kernel");
}

function runBody<P extends Declarations>(
  body: Body<P>,
  declared: P,
  program: ProgramOp,
  { parameters, sizes }: KernelSignature,
  staticValues: readonly number[],
): void {
  const traced = program.body.arguments
    .slice(0, parameters.length + sizes.length - staticValues.length)
    .map((value, at) =>
      value.type instanceof TensorType ? new View(packed(value, parameters[at].dtype)) : new Tile(value),
    );
  const values = [...traced, ...staticValues];
  const args = [
    Object.fromEntries(parameters.map(({ name }, at) => [name, values[at]])),
    Object.fromEntries(sizes.map((name, at) => [name, values[parameters.length + at]])),
  ] as Parameters<Body<P>>;
  requireFormulas(declared, args[1]);
  callUsers("a kernel's body", body, ...args);
}

/** Makes a block program callable, such as one that `block.parseProgram` read. */
export function kernelFromProgram(program: ProgramOp): Kernel {
  const signature = { ...signatureOf(program), staticSizes: [] };
  return createKernel({ signature, trace: () => program.clone(), lower() {} }, program.options ?? {});
}

const kernels = new WeakSet<object>();

export const isKernel = (value: unknown): value is Kernel => typeof value === "function" && kernels.has(value);

type Call<P extends Declarations> = (args: Arguments<P>, device?: Device) => Outputs<P>;

export function asKernel<P extends Declarations>(call: Call<P>, members: Pick<Kernel<P>, keyof Kernel<P>>): Kernel<P> {
  kernels.add(call);
  return Object.assign(call, members);
}

function createKernel<P extends Declarations>(source: Source, options: KernelOptions<P>): Kernel<P> {
  const { signature } = source;
  const bind = binder(signature);
  const cache = new Compilations(source, options);

  function call(named: Arguments<P>, device?: Device): Outputs<P> {
    const binding = bind(named, device);
    try {
      cache.checkStrides(binding);
      cache.executableFor(binding).launch(cache.launchArguments(binding), binding.clear);
    } finally {
      for (const tensor of binding.scratch) tensor.dispose();
    }
    return binding.outputs as Outputs<P>;
  }

  /** Keeps nothing that a call would have allocated. */
  function rehearse(named: Arguments<P>, device?: Device): Binding {
    const binding = bind(named, device);
    const allocated = Object.entries(binding.outputs).filter(([name, tensor]) => Reflect.get(named, name) !== tensor);
    for (const tensor of [...binding.scratch, ...allocated.map(([, output]) => output)]) tensor.dispose();
    cache.checkStrides(binding);
    return binding;
  }

  const staticValues = (stated: NamedSizes = {}): number[] =>
    signature.staticSizes.map((name) => {
      const given = withDerivedSizes(signature, stated);
      if (Number.isInteger(given[name]) && given[name] >= 0) return given[name];
      throw new Refusal(`${signature.name} cannot be traced without a value for its static size ${name}`);
    });

  return asKernel(call, {
    signature,
    options,
    executable: (named: Arguments<P>, device?: Device) => cache.executableFor(rehearse(named, device)),
    executableAsync: async (named: Arguments<P>, device?: Device) => cache.executableForAsync(rehearse(named, device)),
    trace: (target: TargetInfo, sizes?: NamedSizes) => cache.trace(target, staticValues(sizes)),
    program: (target: TargetInfo, sizes?: NamedSizes) => cache.programFor(target, staticValues(sizes)).clone(),
    withOptions: entryPoint(
      (changes: KernelOptions<P>) => createKernel(source, { ...options, ...changes }),
      "withOptions",
    ),
  });
}

/** All that a trace can see. Two cards of one architecture may differ in their multiprocessors. */
export const keyOfTarget = ({
  name,
  waveSize,
  multiprocessors,
  sharedBytes,
  largestCluster,
  processor,
}: TargetInfo): string =>
  `${name} ${waveSize} ${multiprocessors} ${sharedBytes} ${largestCluster}${processor ? ` ${Object.values(processor)}` : ""}`;

/** A kernel's programs, by target and static sizes, and its executables, by device, static sizes and variant. */
class Compilations {
  readonly #source: Source;
  readonly #options: ProgramOp["options"];
  readonly #staticCount: number;
  readonly #inBytes: (args: Binding["args"]) => Binding["args"];
  readonly #programs = new Map<string, ProgramOp>();
  readonly #pointerAccesses = new Map<ProgramOp, readonly PointerAccess[]>();
  readonly #executables = new WeakMap<Device, Map<string, Map<Variant, Executable>>>();

  constructor(source: Source, options: unknown) {
    this.#source = source;
    this.#options = compilerOptions(options, source.signature);
    this.#staticCount = source.signature.staticSizes.length;
    const { signature } = source;
    this.#inBytes = argumentsInBytes({
      ...signature,
      sizes: signature.sizes.slice(0, -this.#staticCount || undefined),
    });
  }

  trace(target: TargetInfo, staticValues: readonly number[]): ProgramOp {
    const program = this.#source.trace(target, staticValues);
    program.update({ options: this.#options });
    return program;
  }

  programFor(target: TargetInfo, staticValues: readonly number[]): ProgramOp {
    const key = `${keyOfTarget(target)} ${staticValues}`;
    const known = this.#programs.get(key);
    if (known) return known;
    const program = this.trace(target, staticValues);
    this.#source.lower(program);
    verify(program);
    this.#programs.set(key, program);
    return program;
  }

  executableFor(binding: Binding): Executable {
    return this.#known(binding) ?? this.#keep(binding, binding.device.load(this.#programOf(binding), binding.variant));
  }

  async executableForAsync(binding: Binding): Promise<Executable> {
    const { device, variant } = binding;
    if (!device.loadAsync) return this.executableFor(binding);
    return this.#known(binding) ?? this.#keep(binding, await device.loadAsync(this.#programOf(binding), variant));
  }

  checkStrides(binding: Binding): void {
    if (!binding.args.some((argument) => argument instanceof Tensor && !argument.isContiguous)) return;
    const program = this.#programOf(binding);
    const accesses = this.#pointerAccesses.get(program) ?? pointerAccesses(program);
    this.#pointerAccesses.set(program, accesses);
    checkImpliedStrides(program, accesses, this.launchArguments(binding));
  }

  /** A program has its static sizes built in, and takes the bytes of coded tensors. */
  launchArguments({ args }: Binding): Binding["args"] {
    return this.#inBytes(this.#staticCount === 0 ? args : args.slice(0, -this.#staticCount));
  }

  #staticValues({ args }: Binding): number[] {
    return args.slice(args.length - this.#staticCount).map(Number);
  }

  #programOf(binding: Binding): ProgramOp {
    return this.programFor(binding.device.target, this.#staticValues(binding));
  }

  #keyOf(binding: Binding): string {
    return this.#staticCount === 0 ? "" : this.#staticValues(binding).join();
  }

  #known(binding: Binding): Executable | undefined {
    return this.#executables.get(binding.device)?.get(this.#keyOf(binding))?.get(binding.variant);
  }

  #keep(binding: Binding, executable: Executable): Executable {
    const { device, variant } = binding;
    const key = this.#keyOf(binding);
    const bySizes = this.#executables.get(device) ?? new Map<string, Map<Variant, Executable>>();
    const byVariant = bySizes.get(key) ?? new Map<Variant, Executable>();
    this.#executables.set(device, bySizes.set(key, byVariant.set(variant, executable)));
    return executable;
  }
}
