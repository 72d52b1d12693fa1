import { realpathSync, statSync } from "node:fs";
import { basename } from "node:path";
import { BinaryCache, type BinaryKey, type CompiledBinary } from "@core/runtime";
import type { GeneratedProgram } from "@dialect/gpu-layout";
import type { Compilation, Compiler } from "@native/addon";
import { openNvrtc, required } from "./libraries.ts";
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
  const { nvrtc, key, cache } = prepare(source, arch, options);
  return describe(cache.get(key) ?? keep(nvrtc.compile(source, key.options), key, cache));
}

/** The same, off the JavaScript thread. */
export async function compileCudaAsync(
  source: string,
  arch: string,
  options: readonly string[] = [],
): Promise<CompiledCuda> {
  const { nvrtc, key, cache } = prepare(source, arch, options);
  return describe(cache.get(key) ?? keep(await nvrtc.compileAsync(source, key.options), key, cache));
}

interface Request {
  readonly nvrtc: Compiler;
  readonly key: BinaryKey;
  readonly cache: BinaryCache;
}

function prepare(source: string, arch: string, extraOptions: readonly string[]): Request {
  const nvrtc = required(openNvrtc());
  const [major, minor] = nvrtc.version().split(".").map(Number);
  // From 12.9 NVRTC has a cache of its own, for which it starts the driver. Ours also keeps the log.
  const noCache = major > 12 || minor >= 9 ? ["--no-cache"] : [];
  const options = [`--gpu-architecture=${arch}`, "--std=c++17", "--ptxas-options=-v", ...noCache, ...extraOptions];
  // NVRTC's own version has no patch number. Its file's name and size tell patches apart.
  const file = realpathSync(nvrtc.path());
  const compiler = `NVRTC ${nvrtc.version()} ${basename(file)} ${statSync(file).size}`;
  return { nvrtc, key: { source, options, target: arch, compiler }, cache: new BinaryCache() };
}

function keep(compilation: Compilation, key: BinaryKey, cache: BinaryCache): CompiledBinary {
  // The source is generated, so this is our fault, and no `Refusal`.
  if (!compilation.succeeded) throw new Error(`NVRTC could not compile for ${key.target}:\n${compilation.log.trim()}`);
  cache.put(key, compilation);
  return compilation;
}

function describe({ binary, assembly, log }: CompiledBinary): CompiledCuda {
  return { cubin: binary, ptx: assembly, log, kernels: parsePtxasLog(log) };
}

/** NVRTC would fuse a product with a sum unasked, and the card would then round differently from every other device. */
export const optionsFor = ({ fastMath }: GeneratedProgram): string[] => [fastMath ? "--use_fast_math" : "--fmad=false"];
