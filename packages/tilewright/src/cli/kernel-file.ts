/** Finds the kernels that a command's FILE names. */
import { existsSync, statSync } from "node:fs";
import { register } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Refusal } from "@core/ir";
import { readTextFile } from "@core/runtime";
import { isKernel, type Kernel } from "@frontend/tracer";
import type { BuildFailure } from "esbuild";
import { quote } from "shlex";
import { parseKernel } from "../kernel-text.ts";
import { Tunable } from "../tunable.ts";
import { moduleLoadPort } from "./inputs-read.ts";
import { levelOf } from "./ir-text.ts";

export interface ExportedKernel {
  /** What `FILE#name` calls it. */
  readonly name: string;
  readonly kernel: Kernel;
  /** Set if the export is a tunable, whose untuned kernel is then `kernel`. */
  readonly tunable?: Tunable;
}

export const isModule = (path: string): boolean => /\.m?[jt]s$/i.test(path);

let areHooksRegistered = false;

async function importModule(path: string): Promise<Readonly<Record<string, unknown>>> {
  if (!areHooksRegistered)
    register("./module-hooks.mjs", {
      parentURL: import.meta.url,
      data: moduleLoadPort,
      transferList: [moduleLoadPort],
    });
  areHooksRegistered = true;
  try {
    return await import(pathToFileURL(path).href);
  } catch (error) {
    throw asRefusal(error, path);
  }
}

/** An error that the module's own code threw keeps its stack, which shows the user's line. */
function asRefusal(error: unknown, path: string): unknown {
  const { errors, code, message } = Object(error) as Partial<BuildFailure & NodeJS.ErrnoException>;
  if (code === "ERR_MODULE_NOT_FOUND" || code === "ERR_PACKAGE_PATH_NOT_EXPORTED")
    return new Refusal(`${path} cannot be loaded: ${message}`);
  const [first] = errors ?? [];
  if (!first?.location) return error;
  const { file, line, column } = first.location;
  return new Refusal(first.text, { location: { file: resolve(file), line, column: column + 1 } });
}

/** A factory is a function that needs no argument, and gives a kernel. */
function kernelOf(exported: unknown): Kernel | undefined {
  if (isKernel(exported)) return exported;
  if (typeof exported !== "function" || exported.length > 0 || /^class\b/.test(String(exported))) return undefined;
  const made: unknown = exported();
  return isKernel(made) ? made : undefined;
}

async function exportsOf(path: string): Promise<Readonly<Record<string, unknown>>> {
  if (!existsSync(path)) throw new Refusal(`${path}: no such file`);
  if (/\.(onnx|tw)$/i.test(path) || existsSync(join(path, "model.onnx")))
    throw new Refusal(`${path} is a model, and has no kernels to pick, trace, check or tune`, {
      notes: ["run, compile, verify, bench, explain and tw-graph take a whole model"],
    });
  if (!statSync(path).isFile()) throw new Refusal(`${path}: this is not a file`);
  if (isModule(path)) return importModule(path);
  const text = readTextFile(path);
  if (levelOf(text) !== "block")
    throw new Refusal(`${path} is neither a module nor block text`, {
      notes: ["a module's name ends in .ts, .mts, .js or .mjs"],
    });
  const kernel = parseKernel(text, resolve(path));
  return { [kernel.signature.name]: kernel };
}

/** What `FILE` exports that is a kernel, a factory or a tunable; of `FILE#name`, only that one. */
async function loadExports(operand: string): Promise<ExportedKernel[]> {
  const [, path = operand, wanted] = (!existsSync(operand) && /^(.+)#([^#/]+)$/s.exec(operand)) || [];
  const exported = await exportsOf(path);
  const names = Object.keys(exported);
  const found = names
    .filter((name) => wanted === undefined || name === wanted)
    .flatMap((name): ExportedKernel[] => {
      const value = exported[name];
      if (value instanceof Tunable) return [{ name, kernel: value.untuned, tunable: value }];
      const kernel = kernelOf(value);
      return kernel ? [{ name, kernel }] : [];
    });
  if (found.length > 0) return found;
  throw new Refusal(`${path} exports no kernel${wanted === undefined ? "" : ` named ${wanted}`}`, {
    notes: [
      ...(names.length > 0 ? [`its exports are ${names.join(", ")}`] : []),
      "export a kernel, or a function that needs no argument and returns one",
    ],
  });
}

/** A tunable mostly stands beside its own factory, so it counts only where there is nothing else. */
export async function loadKernels(operand: string): Promise<ExportedKernel[]> {
  const found = await loadExports(operand);
  const plain = found.filter(({ tunable }) => !tunable);
  return plain.length > 0 ? plain : found;
}

export async function loadTunables(operand: string): Promise<{ name: string; tunable: Tunable }[]> {
  const found = (await loadExports(operand)).flatMap(({ name, tunable }) => (tunable ? [{ name, tunable }] : []));
  if (found.length > 0) return found;
  throw new Refusal(`${operand} has nothing to tune`, {
    notes: ["export tunable(factory, { option: [values to try] })"],
  });
}

export async function loadOneKernel(operand: string): Promise<ExportedKernel> {
  const found = await loadKernels(operand);
  if (found.length === 1) return found[0];
  throw new Refusal(`${operand} exports several kernels: ${found.map(({ name }) => name).join(", ")}`, {
    notes: [`pick one, as in ${quote(operand)}#${quote(found[0].name)}`],
  });
}
