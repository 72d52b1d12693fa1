/** What instructions tell the checker. Without one, `warp.observer` is undefined and none of this happens. */
import type { Finding } from "./finding.ts";
import type { Block, Lanes, Warp } from "./machine.ts";
import type { Memory } from "./memory.ts";

/**
 * Who makes an access.
 * - `thread`: the thread itself, at once.
 * - `background`: an ordinary access that goes on after its instruction, until it is waited for.
 * - `engine`: a copy engine or a tensor core. It also goes on, and follows ordinary accesses only through a proxy fence.
 */
export type Path = "thread" | "background" | "engine";

export interface Access {
  /** Adds some bytes to those that it reads or writes. All are given when its instruction is issued. */
  touch(memory: Memory, start: number, bytes: number): void;
  /** The warp's active lanes, or those given, have seen it end. Several warps may. */
  finish(warp: Warp, lanes?: Lanes): void;
  /** Whether it ends before what that thread does next, in every run. */
  precedes(warp: Warp, lane: number): boolean;
}

export interface Observer {
  beginCluster(blocks: readonly Block[]): void;
  /** Comes once all its warps have ended. */
  endCluster(): void;
  report(finding: Finding): void;

  /** Starts an access by the warp's current instruction. Writes with the same `content` put the same bytes in one place. */
  access(warp: Warp, lane: number, direction: "read" | "write", path: Path, content?: number): Access;
  /** For the counts of conflicts: lanes ask together for `bytes` each, at `addresses`. Those at `absent` do not. */
  request(warp: Warp, memory: Memory, addresses: Float64Array, bytes: number): void;

  /** What these lanes have done or seen comes before what any thread does once it acquires `signal`. */
  release(warp: Warp, lanes: Lanes, signal: object): void;
  /** By the active lanes. */
  acquire(warp: Warp, signal: object): void;
  /** Whoever acquires `to` also acquires what `from` holds now. */
  forward(from: object, to: object): void;
  /** Lets engines see the ordinary writes that the active lanes have made or seen. */
  proxyFence(warp: Warp): void;
}

/** A `content` for a write of some bytes to `address`: their FNV-1a hash. With no source, the bytes are zeros. */
export function fingerprint(address: number, source: Uint8Array | undefined, start: number, bytes: number): number {
  let hash = Math.imul(address, 0x9e3779b1) ^ bytes;
  for (let at = 0; at < bytes; at++) hash = Math.imul(hash ^ (source ? source[start + at] : 0), 0x01000193);
  return hash;
}
