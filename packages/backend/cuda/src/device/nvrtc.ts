import { Refusal } from "@core/ir";
import type { CompiledBinary, CompileRequest, GeneratedProgram } from "@core/runtime";
import { compiledAs } from "../architectures.ts";
import { hasNvrtcOf, nvrtc, whyNoNvrtc } from "./libraries.ts";
import { type KernelResources, parsePtxasLog } from "./ptxas-log.ts";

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
export const optionsFor = ({ fastMath }: GeneratedProgram): string[] => [fastMath ? "--use_fast_math" : "--fmad=false"];
