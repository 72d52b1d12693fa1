import { dirname } from "node:path";
import { Refusal } from "@core/ir";
import {
  type CompiledBinary,
  type CompileRequest,
  type GeneratedProgram,
  once,
  required,
  VendorCompiler,
} from "@core/runtime";
import { architectureOf, blameAssembly } from "@dialect/gpu-layout";
import { loadAddon } from "@native/addon";
import { architectures } from "../hardware/architecture.ts";
import { type KernelResources, resourcesIn } from "./code-object.ts";

export const hiprtc: VendorCompiler = new VendorCompiler({
  name: "hipRTC",
  homeVariable: "ROCM_PATH",
  files: ["libhiprtc.so.7", "libhiprtc.so.6"],
  load: (libraries) => loadAddon().openCompiler("hip", libraries),
});

/** Why nothing can be compiled to a code object here, or nothing for that target, in one line; or undefined if it can. */
export function whyNoHiprtc(targetName?: string): string | undefined {
  const [opened, arch] = [hiprtc.open(), targetName && architectureOf(targetName)];
  if (opened.missing !== undefined || arch === undefined || opened.value.accepts(arch)) return opened.missing;
  const known = architectures.filter(({ name }) => opened.value.accepts(name)).map(({ name }) => name);
  return `the hipRTC in ${dirname(opened.value.path())} does not know ${arch}, only ${known.join(", ")}; set ROCM_PATH to a newer ROCm`;
}

export interface CompiledHip {
  readonly codeObject: Uint8Array;
  readonly log: string;
  /** By each kernel's symbol. */
  readonly kernels: ReadonlyMap<string, KernelResources>;
}

type Source = Omit<GeneratedProgram, "plan">;

// Emitted source reads memory through whichever type has an access's width.
const standardOptions = ["-std=c++17", "-O3", "-fno-strict-aliasing"];

/** clang would fuse a product with a sum unasked, and the card would then round differently from every other device. */
const exactMath = ["-ffp-contract=off"];
/** Not `-ffast-math`, which also assumes that no value is infinite: attention masks its scores with −∞. */
const approximateMath = ["-ffp-contract=fast", "-fapprox-func", "-fgpu-flush-denormals-to-zero"];

/** What clang needs to be told, whether it runs inside hipRTC or not. */
export const hipOptions = ({ fastMath }: Pick<Source, "fastMath">, arch: string): string[] => [
  `--offload-arch=${arch}`,
  ...standardOptions,
  ...(fastMath ? approximateMath : exactMath),
];

/** Parsing hipRTC's header, which we do not need, takes most of a small kernel's time. Not every version can leave it out. */
const headerOptions = once((arch: string): string[] => {
  const options = ["--hiprtc-no-builtin-header"];
  return required(hiprtc.open()).compile(";", [`--offload-arch=${arch}`, ...options]).succeeded ? options : [];
});

function request(generated: Source, targetName: string): CompileRequest {
  const [missing, arch] = [whyNoHiprtc(targetName), architectureOf(targetName)];
  if (missing) throw new Refusal(missing);
  return {
    source: generated.source,
    options: [...hipOptions(generated, arch), ...required(headerOptions(arch))],
    target: arch,
  };
}

const describe = ({ binary, log }: CompiledBinary): CompiledHip => ({
  codeObject: binary,
  log,
  kernels: resourcesIn(binary),
});

const blamed = (error: unknown, generated: Source, arch: string): unknown =>
  blameAssembly(error, generated, (changed) => hiprtc.compile(request(changed, arch)));

/** Compiles HIP C++ that needs no header, for an architecture such as `gfx942`, through the disk cache. It needs no GPU. */
export function compileHip(generated: Source, arch: string): CompiledHip {
  try {
    return describe(hiprtc.compile(request(generated, arch)));
  } catch (error) {
    throw blamed(error, generated, arch);
  }
}

/** The same, off the JavaScript thread. */
export const compileHipAsync = async (generated: Source, arch: string): Promise<CompiledHip> =>
  describe(
    await hiprtc
      .compileAsync(request(generated, arch))
      .catch((error) => Promise.reject(blamed(error, generated, arch))),
  );
