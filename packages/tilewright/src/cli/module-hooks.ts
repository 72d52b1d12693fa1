/**
 * How Node loads a user's module. `tilewright` is always the command's own copy, wherever the module lies, for a kernel
 * or a tensor of another copy would not be recognised. These hooks run on a thread of their own.
 */
import type { LoadHook, ResolveHook } from "node:module";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { publicEntries } from "../manifest.ts";

export const resolve: ResolveHook = (specifier, context, next) => {
  const entry = publicEntries.get(specifier);
  return next(entry ? new URL(`${entry}.mjs`, import.meta.url).href : specifier, context);
};

export const load: LoadHook = async (url, context, next) => {
  if (!/^file:.*\.m?ts$/.test(url)) return next(url, context);
  // Only TypeScript needs esbuild, so a plain module loads on a machine that has none.
  const { build } = await import("esbuild");
  const path = fileURLToPath(url);
  const { outputFiles } = await build({
    entryPoints: [path],
    outdir: dirname(path),
    write: false,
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
  return { format: "module", source: outputFiles[0].text, shortCircuit: true };
};
