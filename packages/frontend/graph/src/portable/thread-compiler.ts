/** Has another thread import and compile a model, so that the event loop stays free. One thread serves every model. */
import { setImmediate } from "node:timers/promises";
import { SHARE_ENV, Worker } from "node:worker_threads";
import { Refusal } from "@core/ir";
import { type Device, type Executable, loaderFor } from "@core/runtime";
import { runnablePlan } from "@dialect/gpu-layout";
import type { Blueprint, Build, Compiler, Part, Weight } from "../plan/blueprint.ts";
import type { CompileOptions } from "../plan/planner.ts";
import { Recent } from "../plan/recent.ts";
import type { GivenTensor, ModelInfo, Sequel, Stage } from "../plan/source.ts";
import type { SizeValues } from "../sizes/scope.ts";
import { revived, revivedBlueprint } from "./plain.ts";
import type { CompilerService, Numbered, Reply, Request, SentInput, SentProgram } from "./thread-server.ts";

/** It keeps the process alive only while it owes an answer. */
export class CompilerThread {
  readonly #worker: Worker;
  readonly #pending = new Map<number, { resolve(value: unknown): void; reject(error: unknown): void }>();
  #asked = 0;
  #failure: Error | undefined;

  /** `entry` is a module that calls `serve`. */
  constructor(entry: URL) {
    this.#worker = new Worker(entry, { env: SHARE_ENV, execArgv: [], resourceLimits: { stackSizeMb: 8 } });
    this.#worker.on("message", ({ id, value, refusal, error }: Reply) => {
      const caller = this.#pending.get(id);
      this.#pending.delete(id);
      if (this.#pending.size === 0) this.#worker.unref();
      if (refusal || error) caller?.reject(refusal ? new Refusal(refusal.reason, refusal) : error);
      else caller?.resolve(value);
    });
    this.#worker.on("error", (cause) => {
      this.#failure = new Error(`the compiler's thread has failed: ${cause}`, { cause });
      for (const { reject } of this.#pending.values()) reject(this.#failure);
      this.#pending.clear();
    });
    this.#worker.unref();
  }

  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  /** An argument that is a bare buffer moves to the thread. */
  ask<Method extends keyof CompilerService>(
    method: Method,
    ...args: Parameters<CompilerService[Method]>
  ): Promise<Awaited<ReturnType<CompilerService[Method]>>> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      const id = this.#asked++;
      const moved = args.filter((argument) => argument instanceof ArrayBuffer);
      this.#worker.postMessage({ id, method, args } satisfies Request, moved);
      this.#pending.set(id, { resolve, reject });
      this.#worker.ref();
    });
  }

  /** For what nobody waits for. */
  forget(model: number, id?: number): void {
    this.#worker.postMessage({ id: -1, method: "forget", args: [model, id] } satisfies Request);
  }
}

const forgotten = new FinalizationRegistry<readonly [CompilerThread, model: number, id?: number]>(
  ([thread, model, id]) => thread.forget(model, id),
);

/** How many of the latest programs a new build may find loaded. */
const mostShared = 256;

export class ThreadCompiler implements Compiler {
  readonly isImmediate = false;
  readonly #thread: CompilerThread;
  readonly #model: number;
  readonly #load: ReturnType<typeof loaderFor>;
  readonly #ids = new WeakMap<Blueprint, number>();
  readonly #programs = new Recent<string, Executable>(mostShared);
  /** The event loop gets a turn between any two modules that the driver loads. */
  #turn: Promise<unknown> = Promise.resolve();

  private constructor(thread: CompilerThread, model: number, card: Device) {
    this.#thread = thread;
    this.#model = model;
    this.#load = loaderFor(card.target.name, card);
    forgotten.register(this, [thread, model]);
  }

  /** Bytes are copied at the call. */
  static async open(
    thread: CompilerThread,
    file: string | Uint8Array,
    card: Device,
    options: CompileOptions,
  ): Promise<[ModelInfo, ThreadCompiler]> {
    const numbers = Object.entries(card.target).filter(([, value]) => typeof value === "number");
    const target = { ...Object.fromEntries(numbers), name: card.target.name };
    const { id, info } = await thread.ask("open", file, { name: card.name, info: card.info, target }, options);
    return [revived(info), new ThreadCompiler(thread, id, card)];
  }

  async draw(given: readonly GivenTensor[], part: Part): Promise<Blueprint> {
    const sent: SentInput[] = given.map(({ shape }) => ({ shape }));
    for (;;) {
      const reply = await this.#thread.ask(
        "draw",
        this.#model,
        sent,
        typeof part === "object" ? (part as Numbered<Stage>).id : part,
      );
      if ("unsent" in reply) {
        sent[reply.unsent] = { ...sent[reply.unsent], bytes: given[reply.unsent].elements().bytes };
        continue;
      }
      await setImmediate();
      const sequel = revived<Sequel<Numbered<Stage>> | undefined>(reply.sequel);
      const blueprint = { ...revivedBlueprint(reply.blueprint), sequel };
      this.#ids.set(blueprint, reply.id);
      forgotten.register(blueprint, [this.#thread, this.#model, reply.id]);
      for (const stage of [sequel?.next, sequel?.loop?.body])
        if (stage) forgotten.register(stage, [this.#thread, this.#model, stage.id]);
      return blueprint;
    }
  }

  async build(blueprint: Blueprint, kernel: number, sizes: SizeValues): Promise<Build> {
    const { digest, build, program } = await this.#thread.ask(
      "build",
      this.#model,
      this.#idOf(blueprint),
      kernel,
      sizes.symbols,
    );
    this.#turn = this.#turn.then(() => setImmediate());
    await this.#turn;
    const executable = this.#programs.use(digest, () => {
      const { plan, ...built } = revived<SentProgram>(program);
      return this.#load(runnablePlan(plan), built);
    });
    return { ...revived<Omit<Build, "executable">>(build, blueprint.scope.symbols), executable };
  }

  elementsOf(blueprint: Blueprint, weight: Weight, spare?: Uint8Array): Promise<Uint8Array> {
    const [id, number] = [this.#idOf(blueprint), blueprint.weights.indexOf(weight)];
    return this.#thread.ask("elementsOf", this.#model, id, number, spare?.buffer as ArrayBuffer | undefined);
  }

  dispose(): void {
    this.#programs.dispose();
    this.#thread.forget(this.#model);
  }

  #idOf(blueprint: Blueprint): number {
    return this.#ids.get(blueprint) as number;
  }
}
