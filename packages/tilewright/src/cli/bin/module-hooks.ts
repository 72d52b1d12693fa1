/**
 * How Node loads a user's module. `tilewright` is always the command's own copy, wherever the module lies, for a kernel
 * or a tensor of another copy would not be recognised. These hooks run on a thread of their own.
 */
import type { InitializeHook, LoadHook, ResolveHook } from "node:module";
import { dirname, extname, resolve as resolvePath } from "node:path";
import { fileURLToPath } from "node:url";
import type { MessagePort } from "node:worker_threads";
import { publicEntries } from "../../manifest.ts";

/** Is told the path of each file that is loaded. */
let loads: MessagePort;

export const initialize: InitializeHook<MessagePort> = (port) => {
  loads = port;
};

export const resolve: ResolveHook = (specifier, context, next) => {
  const entry = publicEntries.get(specifier);
  return next(entry ? new URL(`${entry}.mjs`, import.meta.url).href : specifier, context);
};

export const load: LoadHook = async (url, context, next) => {
  if (!url.startsWith("file:")) return next(url, context);
  const path = fileURLToPath(url);
  loads.postMessage(path);
  const extension = extname(path);
  if (/^\.m?js$/i.test(extension) && extension !== extension.toLowerCase())
    return next(url, { ...context, format: "module" });
  if (!/^\.m?ts$/i.test(extension)) return next(url, context);
  // Only TypeScript needs esbuild, so a plain module loads on a machine that has none.
  const { build } = await import("esbuild");
  const { outputFiles, metafile } = await build({
    entryPoints: [path],
    outdir: dirname(path),
    write: false,
    metafile: true,
    loader: { [extension]: "ts" },
    bundle: true,
    packages: "external",
    // Even where a tsconfig maps these to files.
    external: [...publicEntries.keys()],
    platform: "node",
    target: `node${process.versions.node}`,
    format: "esm",
    sourcemap: "inline",
    logLevel: "silent",
  });
  for (const input of Object.keys(metafile.inputs)) loads.postMessage(resolvePath(input));
  return { format: "module", source: outputFiles[0].text, shortCircuit: true };
};
