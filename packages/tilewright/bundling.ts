import { createHash } from "node:crypto";
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";
import { type BuildOptions, type BuildResult, build, transformSync } from "esbuild";
import manifest from "./package.json" with { type: "json" };
import { publicEntries } from "./src/manifest.ts";

export const inProject = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const source = (path: string): string => inProject(`packages/tilewright/src/${path}.ts`);

/** The source of what users import, by the name of its bundle. */
export const libraryEntries: Readonly<Record<string, string>> = Object.fromEntries(
  [...publicEntries.values()].map((name) => [name, source(name === "index" ? name : `subpaths/${name}`)]),
);

export const forNode: BuildOptions = {
  bundle: true,
  platform: "node",
  target: "node20",
  format: "esm",
  outExtension: { ".js": ".mjs" },
  sourcemap: true,
  sourcesContent: false,
  logLevel: "warning",
};

/** The licence of each package that one of these files is from. */
function notices(files: readonly string[]): string {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const notice = (folder: string): string => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const texts = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
    return [`${name} ${version}: ${license}`, ...texts.map((file) => readFileSync(join(folder, file)))].join("\n\n");
  };
  return [...folders].sort().map(notice).join("\n\n");
}

/** The tracer's parser of JavaScript, which it loads only for source that it has not met. It is a script whose value is its exports. */
function bundleParser(): Promise<BuildResult<{ write: false; metafile: true }>> {
  const entryPoints = [createRequire(inProject("packages/frontend/tracer/")).resolve("@babel/parser")];
  return build({
    ...forNode,
    entryPoints,
    format: "cjs",
    banner: { js: '((module) => { "use strict"; const { exports } = module;' },
    footer: { js: "return module.exports; })({ exports: {} });" },
    minify: true,
    sourcemap: false,
    write: false,
    metafile: true,
  });
}

/** V8 compiles a function when it is first called, so the parser first reads some kernels. */
function bytecodeOf(parser: string): Buffer {
  const script = new Script(parser);
  const { parse } = script.runInThisContext();
  for (const name of ["attention", "support/attention", "block/layer-norm"]) {
    const text = readFileSync(inProject(`examples/${name}.ts`), "utf8");
    parse(text, { sourceType: "module", plugins: ["typescript"] });
    parse(transformSync(text, { loader: "ts" }).code, { sourceType: "module", plugins: ["jsx"] });
  }
  return script.createCachedData();
}

/**
 * Bundles entry points, by their new names, into a folder that then needs no `node_modules`. The compiler goes into chunks that they
 * share. In one file with a program's own kernels, the tracer would search all of it for JavaScript's logic at each trace.
 */
export async function bundle(entryPoints: Record<string, string>, outdir: string): Promise<void> {
  // Dependencies written as CommonJS `require` Node's own modules.
  const js = 'import { createRequire as requireAt } from "node:module"; var require = requireAt(import.meta.url);';
  const all = {
    ...entryPoints,
    "compiler-thread": source("compiler-thread"),
    "prove-card": source("cli/bin/prove-card"),
  };
  const options = {
    ...forNode,
    entryPoints: all,
    outdir,
    splitting: true,
    banner: { js },
    external: ["esbuild", "onnxruntime-common"],
  };
  const parser = await bundleParser();
  // The disk cache knows the compiler by this hash.
  const { outputFiles } = await build({ ...options, sourcemap: false, write: false });
  const hash = [...outputFiles, ...parser.outputFiles]
    .reduce((sum, { contents }) => sum.update(contents), createHash("sha256"))
    .digest("hex");
  const { metafile } = await build({ ...options, define: { tilewrightBuild: JSON.stringify(hash) }, metafile: true });
  writeFileSync(join(outdir, "parser.js"), parser.outputFiles[0].contents);
  writeFileSync(join(outdir, "parser.v8"), bytecodeOf(parser.outputFiles[0].text));
  writeFileSync(join(outdir, "NOTICES"), notices(Object.keys({ ...metafile.inputs, ...parser.metafile.inputs })));
  const addon = inProject("native/build/Release/tilewright.node");
  if (existsSync(addon)) copyFileSync(addon, join(outdir, basename(addon)));
}

/** Writes `NAME.mjs` beside `NAME.mts`, with all that it imports and their licences. */
export async function bundleBeside(path: string): Promise<void> {
  const { outputFiles, metafile } = await build({
    ...forNode,
    entryPoints: [path],
    sourcemap: false,
    write: false,
    metafile: true,
  });
  const used = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
  writeFileSync(path.replace(/ts$/, "js"), `${notices(used).replace(/^/gm, "// ")}\n${outputFiles[0].text}`);
}

/** Replaces `outdir` by the library and the commands. They share chunks, so a command and a user's module share classes. */
export async function bundleCommand(outdir: string): Promise<void> {
  rmSync(outdir, { recursive: true, force: true });
  const programs = [...Object.keys(manifest.bin), "module-hooks", "install-addon"];
  const entryPoints = {
    ...libraryEntries,
    ...Object.fromEntries(programs.map((name) => [name, source(`cli/bin/${name === "tilewright" ? "main" : name}`)])),
    suite: inProject("test/cases/suite.ts"),
    "build-addon": inProject("native/build.ts"),
  };
  await bundle(entryPoints, outdir);
  const viewer = ["viewer.ts", "viewer.css"].map((name) => inProject(`packages/tilewright/viewer/${name}`));
  await build({ entryPoints: viewer, outdir, bundle: true, minify: true, format: "esm", logLevel: "warning" });
}
