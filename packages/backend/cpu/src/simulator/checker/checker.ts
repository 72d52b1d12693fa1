/** Watches one launch. Whether two accesses race is decided by what orders them, and not by how they fell in this run. */
import type { Operation } from "@core/ir";
import type { Storage } from "@core/runtime";
import { thread } from "@dialect/gpu-layout";
import type { Finding, FindingKind, Site } from "../finding.ts";
import type { MemoryGeometry } from "../instruction-set.ts";
import { attached, type Block, type Lanes, type Warp } from "../machine.ts";
import type { Memory } from "../memory.ts";
import type { Access, Observer, Path } from "../observer.ts";
import { Ordering } from "./ordering.ts";
import { type Attempt, afterRead, afterWrite, type History, type Mark, precedes, untouched } from "./races.ts";
import type { Ledger } from "./results.ts";
import { type Change, Shadow } from "./shadow.ts";
import { bankCost, sectorCost } from "./traffic.ts";

export interface CheckerContext {
  readonly ledger: Ledger;
  readonly geometry: MemoryGeometry;
  /** The storages that the launch may change. Reads of any other cannot race. */
  readonly outputs: ReadonlySet<Storage>;
  /** For each byte of a storage, 1 once the host or a kernel has written it. */
  written(storage: Storage): Uint8Array;
}

interface Cluster {
  readonly blocks: readonly Block[];
  readonly ordering: Ordering;
  /** Accesses to one block's shared memory by another. */
  readonly visits: Map<Mark, Block>;
}

const shadowOf = attached((_: Memory) => new Shadow(untouched));

const explanations: Partial<Record<FindingKind, string>> = {
  race: "with nothing to order the two accesses",
  "in flight": "before an asynchronous access to it is waited for",
  "missing fence": "by an engine, with no proxy fence after the ordinary access",
};

const siteOf = ({ site, lane }: Mark): Site => ({ ...site, lane });

class CheckedAccess implements Access, Attempt, Change<History> {
  readonly mark: Mark;
  readonly warp: Warp;
  readonly #isWrite: boolean;
  readonly #context: CheckerContext;
  readonly #cluster: Cluster;
  /** The last change of history that it made, which most of a large access's bytes repeat. */
  #before: History | undefined;
  #after = untouched;
  /** Where that change was. */
  #memory: Memory;
  #address = 0;

  constructor(mark: Mark, warp: Warp, isWrite: boolean, context: CheckerContext, cluster: Cluster) {
    this.mark = mark;
    this.warp = warp;
    this.#isWrite = isWrite;
    this.#context = context;
    this.#cluster = cluster;
    this.#memory = warp.block.shared.memory;
  }

  touch(memory: Memory, start: number, bytes: number): void {
    const { storage } = memory;
    if (storage) {
      this.#trackWritten(memory, this.#context.written(storage), start, bytes);
      if (!this.#isWrite && !this.#context.outputs.has(storage)) return;
    } else if (memory !== this.warp.block.shared.memory) {
      const host = this.#cluster.blocks.find(({ shared }) => shared.memory === memory);
      if (host) this.#cluster.visits.set(this.mark, host);
    }
    this.#memory = memory;
    shadowOf(memory).update(start, bytes, this);
  }

  next(history: History, address: number): History {
    if (history === this.#before) return this.#after;
    if (!this.#memory.storage && !this.#isWrite && history.writes.length === 0)
      this.#reportUnwritten(this.#memory, address);
    this.#before = history;
    this.#address = address;
    this.#after = this.#isWrite ? afterWrite(history, this) : afterRead(history, this);
    return this.#after;
  }

  conflict(kind: FindingKind, earlier: Mark): void {
    const message = `byte ${this.#address} of ${this.#memory.name} is ${this.#isWrite ? "written" : "read"} ${explanations[kind]}`;
    this.#context.ledger.add({ kind, message, sites: [this.mark, earlier].map(siteOf) });
  }

  finish(warp: Warp, lanes: Lanes = warp.lanes): void {
    const { ordering, ends } = this.mark;
    if (lanes.length === warp.size) ends?.push(ordering.event(warp));
    else for (const lane of lanes) ends?.push(ordering.event(warp, lane));
  }

  precedes(warp: Warp, lane: number): boolean {
    return precedes(this.mark, this.#cluster.ordering, warp, lane);
  }

  #trackWritten(memory: Memory, written: Uint8Array, start: number, bytes: number): void {
    for (let address = start; address < start + bytes; address++) {
      if (this.#isWrite) written[address] = 1;
      else if (!written[address]) {
        this.#reportUnwritten(memory, address);
        return;
      }
    }
  }

  #reportUnwritten({ name }: Memory, address: number): void {
    const message = `byte ${address} of ${name} is read, and nothing has written it`;
    this.#context.ledger.add({ kind: "uninitialised", message, sites: [siteOf(this.mark)] });
  }
}

export class Checker implements Observer {
  readonly #context: CheckerContext;
  #current: Cluster | undefined;
  /** The last instruction that made an access. Its lanes share one site. */
  #issue: { readonly warp: Warp; readonly op: Operation; readonly site: Site } | undefined;

  constructor(context: CheckerContext) {
    this.#context = context;
  }

  beginCluster(blocks: readonly Block[]): void {
    this.#current = { blocks, ordering: new Ordering(blocks), visits: new Map() };
  }

  /** A block's shared memory lasts until its last thread ends, so one of them must have seen each visit end. */
  endCluster(): void {
    const { ordering, visits } = this.#cluster;
    for (const [mark, { warps }] of visits) {
      if (warps.some((warp) => warp.lanes.some((lane) => precedes(mark, ordering, warp, lane)))) continue;
      this.report({
        kind: "in flight",
        message: "a block may end while another uses its shared memory",
        sites: [siteOf(mark)],
      });
    }
  }

  report(finding: Finding): void {
    this.#context.ledger.add(finding);
  }

  access(warp: Warp, lane: number, direction: "read" | "write", path: Path, content?: number): Access {
    const { ordering } = this.#cluster;
    const action = direction === "read" ? "reads it" : "writes it";
    if (this.#issue?.warp !== warp || this.#issue.op !== warp.op || this.#issue.site.action !== action)
      this.#issue = { warp, op: warp.op, site: warp.site(undefined, action) };
    const { agent, time } = ordering.event(warp, lane);
    const ends = path === "thread" ? undefined : [];
    const mark = { agent, time, site: this.#issue.site, lane, path, content, ordering, ends };
    return new CheckedAccess(mark, warp, direction === "write", this.#context, this.#cluster);
  }

  request({ op }: Warp, { space }: Memory, addresses: Float64Array, bytes: number): void {
    const { ledger, geometry } = this.#context;
    if (space === "shared") ledger.passes.add(op, bankCost(addresses, bytes, op.is(thread.LoadShared), geometry));
    else ledger.sectors.add(op, sectorCost(addresses, bytes, geometry));
  }

  release(warp: Warp, lanes: Lanes, signal: object): void {
    this.#cluster.ordering.release(warp, lanes, signal);
  }

  acquire(warp: Warp, signal: object): void {
    this.#cluster.ordering.acquire(warp, signal);
  }

  forward(from: object, to: object): void {
    this.#cluster.ordering.forward(from, to);
  }

  proxyFence(warp: Warp): void {
    this.#cluster.ordering.proxyFence(warp);
  }

  get #cluster(): Cluster {
    if (!this.#current) throw new Error("no cluster has begun");
    return this.#current;
  }
}
