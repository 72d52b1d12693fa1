/** The addon as JavaScript sees it. `src/driver.h` declares the same interface, and documents each call. */

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

declare const resource: unique symbol;

/** Something of the driver's, which is released when the collector takes its handle. */
export interface Handle<Kind extends "module" | "kernel" | "stream" | "event" | "graph" | "pinned"> {
  readonly [resource]: Kind;
}

export type Vendor = "cuda" | "hip";

export interface Compilation {
  readonly succeeded: boolean;
  readonly binary: Uint8Array;
  readonly assembly: string;
  readonly log: string;
}

export interface Compiler {
  version(): string;
  path(): string;
  accepts(architecture: string): boolean;
  compile(source: string, options: readonly string[]): Compilation;
  compileAsync(source: string, options: readonly string[]): Promise<Compilation>;
}

export interface DeviceInfo {
  readonly name: string;
  readonly architecture: string;
  readonly multiprocessors: number;
  readonly memoryBytes: number;
  readonly cacheBytes: number;
}

export interface KernelShape {
  readonly name: string;
  readonly threads: number;
  readonly sharedBytes: number;
  readonly clusterSize: number;
  /** Its blocks may start while the kernel before it runs, and wait for that one themselves. */
  readonly early: boolean;
  readonly parameterOffsets: readonly number[];
}

export interface Driver {
  info(): DeviceInfo;

  freeBytes(): number;
  allocate(byteLength: number): number;
  allocateMapped(byteLength: number): number;
  free(address: number): void;
  peek(address: number, bytes: Uint8Array): void;
  write(stream: Handle<"stream">, address: number, bytes: Uint8Array): void;
  read(stream: Handle<"stream">, address: number, bytes: Uint8Array): void;
  writeInline(stream: Handle<"stream">, address: number, bytes: Uint8Array): boolean;
  copy(stream: Handle<"stream">, to: number, from: number, byteLength: number): void;
  fill(stream: Handle<"stream">, address: number, byteLength: number, byte: number): void;

  pinnedBytes(): number;
  allocatePinned(byteLength: number): Handle<"pinned">;
  allocatePinnedAsync(byteLength: number): Promise<Handle<"pinned">>;
  sharePinned(share: Handle<"pinned">): Handle<"pinned">;
  isPinnedShared(share: Handle<"pinned">): boolean;
  releasePinned(share: Handle<"pinned">): void;
  writePinned(share: Handle<"pinned">, bytes: Uint8Array): void;
  readPinned(share: Handle<"pinned">, bytes: Uint8Array): void;
  lendPinned(share: Handle<"pinned">, byteLength: number): ArrayBuffer;
  upload(stream: Handle<"stream">, to: number, from: Handle<"pinned">, byteLength: number): void;
  download(stream: Handle<"stream">, to: Handle<"pinned">, from: number, byteLength: number): void;

  loadModule(binary: Uint8Array): Handle<"module">;
  loadKernel(module: Handle<"module">, shape: KernelShape): Handle<"kernel">;
  residentClusters(kernel: Handle<"kernel">): number;
  largestGrid(kernel: Handle<"kernel">): number;
  launch(stream: Handle<"stream">, kernel: Handle<"kernel">, blocks: number, parameters: Uint8Array): void;
  encodeTensorMap(
    map: Uint8Array,
    address: number,
    elementBytes: number,
    extents: Float64Array,
    byteStrides: Float64Array,
    box: Float64Array,
    swizzleBytes: number,
  ): void;
  encodeIm2colMap(...fields: [...Parameters<Driver["encodeTensorMap"]>, walk: Float64Array]): void;

  createStream(): Handle<"stream">;
  synchronize(stream: Handle<"stream">): void;
  synchronizeAsync(stream: Handle<"stream">): Promise<void>;
  createEvent(): Handle<"event">;
  createUntimedEvent(): Handle<"event">;
  hasHappened(event: Handle<"event">): boolean;
  synchronizeEventsAsync(events: readonly Handle<"event">[]): Promise<void>;
  record(stream: Handle<"stream">, event: Handle<"event">): void;
  wait(stream: Handle<"stream">, event: Handle<"event">): void;
  elapsedMilliseconds(start: Handle<"event">, end: Handle<"event">): number;

  beginCapture(stream: Handle<"stream">): void;
  endCapture(stream: Handle<"stream">): Handle<"graph">;
  replay(stream: Handle<"stream">, graph: Handle<"graph">): void;

  revisesGraphs(): boolean;
  beginRevisableCapture(stream: Handle<"stream">): void;
  revise(graph: Handle<"graph">, launch: number, blocks: number, parameters: Uint8Array): void;
}

/** `src/cpu/processor.h` documents each call. */
export interface Processor {
  cacheBytes(level: 1 | 2): number;
  addressOf(bytes: Uint8Array): number;
  loadModule(sharedObject: Uint8Array): Handle<"module">;
  loadKernel(module: Handle<"module">, name: string, scratchBytes: number): Handle<"kernel">;
  launch(kernel: Handle<"kernel">, points: number, threads: number, words: Uint8Array): void;
  copy(to: number, from: number, byteLength: number): void;
  fill(address: number, byteLength: number, byte: number): void;
  submit(): Handle<"event">;
  finish(job: Handle<"event">): void;
  finishAsync(job: Handle<"event">): Promise<void>;
  readFault(job: Handle<"event">, fields: Float64Array): boolean;
}

/** `libraries` are the paths or names to try, in order. Each call throws a one-line reason if it cannot open. */
export interface Addon {
  openCompiler(vendor: Vendor, libraries: readonly string[]): Compiler;
  countCards(vendor: Vendor, libraries: readonly string[]): number;
  /** As 1000 × major + 10 × minor. */
  cudaDriverVersion(libraries: readonly string[]): number;
  openDriver(vendor: Vendor, libraries: readonly string[], ordinal: number): Driver;
  /** Its threads are that much nicer than the process. */
  openProcessor(addedNiceness: number): Processor;
  /** Tells the collector of memory outside its heap, so that it runs as that memory grows. */
  adjustExternalMemory(change: number): void;
}

/** Looks where `TILEWRIGHT_ADDON` says; else beside this code, which is where a bundle keeps it; else in the build. */
export function loadAddon(): Addon {
  const stated = process.env.TILEWRIGHT_ADDON;
  const nearby = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
  const places = stated ? [resolve(stated)] : ["tilewright.node", "build/Release/tilewright.node"].map(nearby);
  const path = places.find((place) => existsSync(place));
  if (path) return createRequire(import.meta.url)(path);
  throw new Error(
    stated
      ? `TILEWRIGHT_ADDON names ${stated}, which does not exist`
      : "the native addon is not built (`npm rebuild tilewright` builds it, or in a clone `npm run setup`, given CMake and a C++ compiler)",
  );
}
