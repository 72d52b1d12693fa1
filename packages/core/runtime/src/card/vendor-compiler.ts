/** A vendor's run-time compiler, such as NVRTC: where it is found, and how its work goes through the disk cache. */
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import type { Compilation, Compiler } from "@native/addon";
import { BinaryCache, type BinaryKey, type CompiledBinary } from "../cache/cache.ts";
import { type Opened, once, required } from "../opened.ts";

/** Where a vendor's library is looked for. */
export interface LibrarySearch {
  readonly name: string;
  /** The environment variable that names the toolkit's folder. */
  readonly homeVariable: string;
  /** The library's file names, in the order to try. */
  readonly files: readonly string[];
}

/** The candidates under the toolkit's folder if one is named. Else the bare names, which leave the search to the loader. */
export function librariesUnder(
  home: string | undefined,
  { name, homeVariable, files }: LibrarySearch,
): readonly string[] {
  if (!home) return files;
  const paths = files.flatMap((file) => ["lib64", "lib"].map((folder) => join(home, folder, file)));
  const found = paths.filter((path) => existsSync(path));
  if (found.length > 0) return found;
  throw new Error(`${name} was not found: ${homeVariable} is ${home}, which has no ${files.join(" or ")}`);
}

export interface CompilerDescription extends LibrarySearch {
  load(libraries: readonly string[]): Compiler;
}

export type CompileRequest = Omit<BinaryKey, "compiler">;

export class VendorCompiler {
  readonly #description: CompilerDescription;
  readonly #openUnder = once((home: string | undefined) =>
    this.#description.load(librariesUnder(home, this.#description)),
  );
  /** hipRTC answers only after the compile in hand, so it is asked once. */
  readonly #versionOf = once((library: Compiler) => library.version());

  constructor(description: CompilerDescription) {
    this.#description = description;
  }

  open(): Opened<Compiler> {
    return this.#openUnder(process.env[this.#description.homeVariable]);
  }

  compile(request: CompileRequest): CompiledBinary {
    const { library, key, cache } = this.#prepare(request);
    return cache.get(key) ?? this.#keep(library.compile(key.source, key.options), key, cache);
  }

  /** The same, off the JavaScript thread. */
  async compileAsync(request: CompileRequest): Promise<CompiledBinary> {
    const { library, key, cache } = this.#prepare(request);
    return cache.get(key) ?? this.#keep(await library.compileAsync(key.source, key.options), key, cache);
  }

  /** The version that a compiler states has no patch number. Its file's name and size tell patches apart. */
  identity(): string {
    const library = required(this.open());
    const file = realpathSync(library.path());
    const version = required(this.#versionOf(library));
    return `${this.#description.name} ${version} (${basename(file)}, ${statSync(file).size} bytes)`;
  }

  #prepare(request: CompileRequest): { library: Compiler; key: BinaryKey; cache: BinaryCache } {
    return { library: required(this.open()), key: { ...request, compiler: this.identity() }, cache: new BinaryCache() };
  }

  #keep(compilation: Compilation, key: BinaryKey, cache: BinaryCache): CompiledBinary {
    // The source is generated, so this is our fault, and no `Refusal`.
    if (!compilation.succeeded)
      throw new Error(`${this.#description.name} could not compile for ${key.target}:\n${compilation.log.trim()}`);
    cache.put(key, compilation);
    return compilation;
  }
}
