/** The package's types: what `tsc` declares, less the members marked `@internal`, rolled up to what the entry points reach. */
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join, relative } from "node:path";
import { type OutputChunk, rollup } from "rollup";
import { dts } from "rollup-plugin-dts";
import { inProject, libraryEntries } from "./bundling.ts";

const { resolve } = createRequire(import.meta.url);

/** The roll-up forgets that a class was exported only as a type, and would promise a value that is not there. */
async function withTypeExports({ name, code, isEntry }: OutputChunk): Promise<string> {
  if (!isEntry) return code;
  const values = await import(libraryEntries[name]);
  return code.replace(/(?<=^export \{ ).*?(?= \})/gm, (list) =>
    list
      .split(", ")
      .map((entry) => (entry.replace(/.* as /, "") in values ? entry : `type ${entry}`))
      .join(", "),
  );
}

/** The text of each file, by its name. The entry points share one file, so their classes are the same. */
export async function declarations(): Promise<Map<string, string>> {
  const emitted = inProject("build/declarations");
  rmSync(emitted, { recursive: true, force: true });
  const project = inProject("packages/tilewright/tsconfig.declarations.json");
  execFileSync(inProject("node_modules/.bin/tsc"), ["-p", project, "--outDir", emitted], { stdio: "inherit" });
  const declaring = (source: string): string => join(emitted, relative(inProject(""), source).replace(/ts$/, "d.ts"));

  const input = Object.fromEntries(Object.entries(libraryEntries).map(([name, source]) => [name, declaring(source)]));
  const bundle = await rollup({
    input,
    // Nothing public may mention it, as the report shows.
    external: ["zod", "onnxruntime-common"],
    treeshake: { moduleSideEffects: false },
    logLevel: "silent",
    plugins: [
      { name: "workspace", resolveId: (name) => (name.startsWith("@") ? declaring(resolve(name)) : undefined) },
      dts(),
    ],
  });
  const { output } = await bundle.generate({
    entryFileNames: "[name].d.ts",
    chunkFileNames: "shared.d.ts",
    manualChunks: (file) => (file === input.index || file.includes("/subpaths/") ? undefined : "shared"),
    minifyInternalExports: false,
    hoistTransitiveImports: false,
    banner: '/// <reference lib="esnext.disposable" />',
  });
  const files = new Map<string, string>();
  for (const file of output) if (file.type === "chunk") files.set(file.fileName, await withTypeExports(file));
  return files;
}
