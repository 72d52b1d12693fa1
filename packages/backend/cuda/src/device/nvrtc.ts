import { Refusal } from "@core/ir";
import type { CompiledBinary, CompileRequest, GeneratedProgram } from "@core/runtime";
import { blameAssembly, quoted } from "@dialect/gpu-layout";
import { compiledAs, isPortable } from "../architectures.ts";
import { hasNvrtcOf, nvrtc, whyNoNvrtc } from "./libraries.ts";
import { type KernelResources, parsePtxasLog } from "./ptxas-log.ts";

type Source = Omit<GeneratedProgram, "plan">;

export interface CompiledCuda {
  readonly cubin: Uint8Array;
  readonly ptx: string;
  readonly log: string;
  /** By each kernel's symbol. */
  readonly kernels: ReadonlyMap<string, KernelResources>;
}

/** Compiles CUDA C++ for an architecture such as `sm_90a`, through the disk cache. It needs no GPU. */
export function compileCuda(source: string, arch: string, options: readonly string[] = []): CompiledCuda {
  return describe(nvrtc.compile(request(source, arch, options)));
}

/** The same, off the JavaScript thread. */
export async function compileCudaAsync(
  source: string,
  arch: string,
  options: readonly string[] = [],
): Promise<CompiledCuda> {
  return describe(await nvrtc.compileAsync(request(source, arch, options)));
}

function request(source: string, targetName: string, extraOptions: readonly string[]): CompileRequest {
  const [missing, arch] = [whyNoNvrtc(targetName), compiledAs(targetName)];
  if (missing) throw new Refusal(missing);
  // From 12.9 NVRTC has a cache of its own, for which it starts the driver. Ours also keeps the log.
  const noCache = hasNvrtcOf("12.9") ? ["--no-cache"] : [];
  const options = [`--gpu-architecture=${arch}`, "--std=c++17", "--ptxas-options=-v", ...noCache, ...extraOptions];
  return { source, options, target: arch };
}

function describe({ binary, assembly, log }: CompiledBinary): CompiledCuda {
  return { cubin: binary, ptx: assembly, log, kernels: parsePtxasLog(log) };
}

/** NVRTC would fuse a product with a sum unasked, and the card would then round differently from every other device. */
export const optionsFor = ({ fastMath }: Source): string[] => [fastMath ? "--use_fast_math" : "--fmad=false"];

/** Nsight Compute sets this variable in the process that it profiles. */
const wantsLineInfo = (
  { TILEWRIGHT_LINE_INFO: stated, NV_COMPUTE_PROFILER_PERFWORKS_DIR: profiler } = process.env,
): boolean => (stated === undefined ? profiler !== undefined : stated === "1");

/** For a profiler, each line says which of the user's it stands for. The helpers' instructions count for the lines that call them. */
function withLineInfo({ source, origins = [] }: Source): string {
  const lines = source.split("\n").map((text, at) => {
    const origin = origins[at];
    return origin ? `#line ${origin.line} ${quoted(origin.file)}\n${text}` : text;
  });
  return lines.join("\n").replace("#define INLINE ", "$&__attribute__((nodebug)) ");
}

function inputsFor(generated: Source, arch: string): Parameters<typeof compileCuda> {
  const options = optionsFor(generated);
  return wantsLineInfo()
    ? [withLineInfo(generated), arch, [...options, "--generate-line-info"]]
    : [generated.source, arch, options];
}

const blamed = (error: unknown, generated: Source, arch: string): unknown =>
  blameAssembly(error, generated, (changed) => compileCuda(changed.source, arch, optionsFor(changed)));

export function compileGenerated(generated: Source, arch: string): CompiledCuda {
  try {
    return compileCuda(...inputsFor(generated, arch));
  } catch (error) {
    throw blamed(error, generated, arch);
  }
}

export const compileGeneratedAsync = (generated: Source, arch: string): Promise<CompiledCuda> =>
  compileCudaAsync(...inputsFor(generated, arch)).catch((error) => Promise.reject(blamed(error, generated, arch)));

/** What the driver loads. */
export const binaryOf = ({ ptx, cubin }: CompiledCuda, targetName: string): Uint8Array =>
  isPortable(targetName) ? Buffer.from(`${ptx}\0`) : cubin;
