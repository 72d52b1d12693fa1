/** The files that stack frames name. The parser costs more than a trace does, so each is parsed once, and only if need be. */
import { type ParserPlugin, parse } from "@babel/parser";
import { type Location, sourceLines } from "@core/ir";
import { Module } from "./syntax.ts";

/** No loop with a condition, and no other test, can be written without one of these. */
const loopSigns = /(?<![\w$]|[\w$]\.)while\s*[(/]|\bfor\s*\((?![^;]*?\bof\b)/;
const testSigns =
  /\?[^.:]|\?\.\d|\|\||&&|==|!|\.(?:isNaN|is|includes)\b|(?<![\w$]|[\w$]\.)(?:if|switch|Boolean)\s*[(/]/;

function parseModule(file: string, text: string): Module | undefined {
  const language: ParserPlugin[] = /\.[cm]?ts$/.test(file)
    ? ["typescript"]
    : file.endsWith(".tsx")
      ? ["typescript", "jsx"]
      : ["jsx"];
  const plugins: ParserPlugin[] = [...language, "decorators", "decoratorAutoAccessors", "deprecatedImportAssert"];
  try {
    // With recovery, CommonJS parses too: what only a module forbids is let pass.
    const options = { sourceType: "module", errorRecovery: true, attachComment: false, plugins } as const;
    return new Module(file, parse(text, options).program);
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof RangeError) return undefined;
    throw error;
  }
}

const byName = new Map<string, SourceFile>();
const bySite = new WeakMap<Location, SourceFile>();

export class SourceFile {
  readonly mayLoop: boolean;
  readonly mayTest: boolean;
  readonly #file: string;
  readonly #text: string;
  #parsed: { readonly module: Module | undefined } | undefined;

  private constructor(file: string, text: string) {
    this.#file = file;
    this.#text = text;
    this.mayLoop = loopSigns.test(text);
    this.mayTest = this.mayLoop || testSigns.test(text);
  }

  /** Each new site reads its file again, which a program may have edited and reloaded. Code with no file reads as empty. */
  static of(site: Location): SourceFile {
    const source = bySite.get(site) ?? SourceFile.#read(site.file);
    bySite.set(site, source);
    return source;
  }

  static #read(file: string): SourceFile {
    const text = (sourceLines(file) ?? []).join("\n").replace(/^\uFEFF/, "");
    const earlier = byName.get(file);
    const source = earlier && earlier.#text === text ? earlier : new SourceFile(file, text);
    byName.set(file, source);
    return source;
  }

  /** Undefined if the file is not JavaScript or TypeScript, or nests deeper than the stack. */
  get module(): Module | undefined {
    this.#parsed ??= { module: parseModule(this.#file, this.#text) };
    return this.#parsed.module;
  }
}
