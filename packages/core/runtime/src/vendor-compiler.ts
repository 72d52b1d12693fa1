/** A vendor's run-time compiler, such as NVRTC: where it is found, and how its work goes through the disk cache. */
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { BinaryCache, type BinaryKey, type CompiledBinary } from "./cache.ts";
import { type Opened, once, required } from "./opened.ts";

interface Compilation extends CompiledBinary {
  readonly succeeded: boolean;
}

/** The opened library, as the addon gives it. */
export interface CompilerLibrary {
  version(): string;
  path(): string;
  compile(source: string, options: readonly string[]): Compilation;
  compileAsync(source: string, options: readonly string[]): Promise<Compilation>;
}

export interface CompilerDescription {
  readonly name: string;
  /** The environment variable that names the toolkit's folder. */
  readonly homeVariable: string;
  /** The library's file names, in the order to try. */
  readonly files: readonly string[];
  load(libraries: readonly string[]): CompilerLibrary;
}

export type CompileRequest = Omit<BinaryKey, "compiler">;

export class VendorCompiler {
  readonly #description: CompilerDescription;
  readonly #openUnder = once((home: string | undefined) => this.#description.load(this.#librariesUnder(home)));

  constructor(description: CompilerDescription) {
    this.#description = description;
  }

  /** Looks under the toolkit's folder if one is named, and else leaves the search to the loader. */
  open(): Opened<CompilerLibrary> {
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

  #librariesUnder(home: string | undefined): readonly string[] {
    const { name, homeVariable, files } = this.#description;
    if (!home) return files;
    const paths = files.flatMap((file) => ["lib64", "lib"].map((folder) => join(home, folder, file)));
    const found = paths.filter((path) => existsSync(path));
    if (found.length > 0) return found;
    throw new Error(`${name} was not found: ${homeVariable} is ${home}, which has no ${files.join(" or ")}`);
  }

  #prepare(request: CompileRequest): { library: CompilerLibrary; key: BinaryKey; cache: BinaryCache } {
    const library = required(this.open());
    // The version that a compiler states has no patch number. Its file's name and size tell patches apart.
    const file = realpathSync(library.path());
    const compiler = `${this.#description.name} ${library.version()} ${basename(file)} ${statSync(file).size}`;
    return { library, key: { ...request, compiler }, cache: new BinaryCache() };
  }

  #keep(compilation: Compilation, key: BinaryKey, cache: BinaryCache): CompiledBinary {
    // The source is generated, so this is our fault, and no `Refusal`.
    if (!compilation.succeeded)
      throw new Error(`${this.#description.name} could not compile for ${key.target}:\n${compilation.log.trim()}`);
    cache.put(key, compilation);
    return compilation;
  }
}
