/** What one trace has seen of the user's code, and the nodes of its source at which it saw that. */
import { dirname, resolve } from "node:path";
import type * as t from "@babel/types";
import type { Location } from "@core/ir";
import type { Callback, WordCall } from "./protocol.ts";
import { SourceFile } from "./source-file.ts";
import {
  bare,
  type Call,
  calleeName,
  contains,
  isCall,
  isMember,
  keyOf,
  type Member,
  type Module,
  type Node,
} from "./syntax.ts";
import { constantOf, holderOf } from "./variables.ts";

/**
 * A stack frame points at the name that is called or at the bracket after it, by the engine and the source map, and a
 * byte order mark moves it by one.
 */
function isAt(node: Call | Member, { line, column }: Location): boolean {
  const called = isCall(node) ? bare(node.callee) : node;
  const from = (isMember(called) ? called.property : called).loc?.start;
  const to = (isCall(node) && node.arguments[0]?.loc?.start) || node.loc?.end;
  if (!from || !to) return false;
  return (line - from.line || column - from.column) >= 0 && (line - to.line || column - 1 - to.column) <= 0;
}

const withoutExtension = (file: string): string => file.replace(/(?:[/\\]index)?(?:\.[cm]?[jt]sx?)?$/, "");

export class Observations {
  readonly #files = new Map<string, { readonly source: SourceFile; readonly calls: WordCall[] }>();
  readonly #calls = new Map<Location, WordCall>();
  readonly #callbacks: Callback[] = [];

  /** Returns the site's file, if this is the first call there. */
  addCall(call: WordCall): SourceFile | undefined {
    const { site, result } = call;
    const earlier = this.#calls.get(site);
    // A call that gives a plain number at any time is one of code that is written for both.
    if (earlier && typeof result === "number") earlier.result = result;
    if (earlier) return undefined;
    const { source, calls } = this.#fileOf(site);
    this.#calls.set(site, call);
    calls.push(call);
    return source;
  }

  addCallback(callback: Callback): void {
    if (callback.site) this.#fileOf(callback.site);
    this.#callbacks.push(callback);
  }

  /** The files in which anything was seen. */
  get sources(): SourceFile[] {
    return [...this.#files.values()].map(({ source }) => source);
  }

  /** The module among those that an import names. */
  imported(importer: Module, from: string): Module | undefined {
    const stem = withoutExtension(resolve(dirname(importer.file), from));
    return [...this.#files].find(([file]) => withoutExtension(file) === stem)?.[1].source.module;
  }

  /** The word that a call or a getter was seen to be. Names must agree, so a location that is wrong finds nothing. */
  callAt(module: Module, node: Node): WordCall | undefined {
    if (!isCall(node) && !isMember(node)) return undefined;
    const name = isCall(node) ? calleeName(node) : keyOf(node);
    const isComputed = isCall(node) && name === undefined && isMember(bare(node.callee));
    return this.#files
      .get(module.file)
      ?.calls.find(({ site, word }) => (isComputed || word === name) && isAt(node, site));
  }

  /** How a language called this function, and the call through which it was handed over. */
  callbackOf(module: Module, owner: t.Function): { readonly args: readonly unknown[]; call?: Call } | undefined {
    const holder = holderOf(module, owner);
    for (const mention of holder?.reads ?? [owner]) {
      const { user: call } = module.useOf(mention);
      if (!isCall(call) || !call.arguments.some((argument) => constantOf(module, argument) === owner)) continue;
      const seen = this.#callbacks.find(({ site }) => site?.file === module.file && isAt(call, site));
      if (seen) return { args: seen.args, call };
    }
    const { user } = module.useOf(owner);
    const property = owner.type === "ObjectMethod" ? owner : user.type === "ObjectProperty" ? user : undefined;
    const name = property ? keyOf(property) : holder?.declaration.name;
    const seen = this.#callbacks.find((callback) => !callback.site && callback.name === name);
    const hasRun = (): boolean => module.nodes.some((node) => contains(owner, node) && this.callAt(module, node));
    return seen && hasRun() ? seen : undefined;
  }

  #fileOf(site: Location): { readonly source: SourceFile; readonly calls: WordCall[] } {
    const known = this.#files.get(site.file) ?? { source: SourceFile.of(site), calls: [] };
    this.#files.set(site.file, known);
    return known;
  }
}
