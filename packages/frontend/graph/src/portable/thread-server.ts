/** The compiler's own thread. It reads ONNX files, and draws and builds for them what `ThreadCompiler` asks. */
import { createHash } from "node:crypto";
import { serialize } from "node:v8";
import type { MessagePort } from "node:worker_threads";
import { type Location, Refusal } from "@core/ir";
import type { BuiltProgram } from "@core/runtime";
import type { WrittenPlan } from "@dialect/gpu-layout";
import type { KernelLibrary } from "@frontend/tracer";
import { Elements } from "../dialect/types.ts";
import { parseOnnx, readOnnx } from "../onnx/read.ts";
import type { Blueprint, Part } from "../plan/blueprint.ts";
import { type CompileOptions, type Foundry, Planner } from "../plan/planner.ts";
import type { GivenTensor, ModelSource, Sequel, Stage } from "../plan/source.ts";
import { cachedBuild } from "./build-cache.ts";
import { plainBlueprint, plainOf } from "./plain.ts";

export interface SentProgram extends BuiltProgram {
  readonly plan: WrittenPlan;
}

/** All that the thread must know of a card. Of its target it gets the numbers, which may differ from those of its architecture. */
export interface CardDescription {
  readonly name: string;
  readonly info: { readonly name: string } | undefined;
  readonly target: { readonly name: string };
}

interface SendingFoundry extends Foundry<SentProgram> {
  /** The name and exact version of what makes its machine code. */
  compiler(): string;
}

export type FoundryFor = (card: CardDescription) => Promise<SendingFoundry>;

interface SentBuild {
  readonly build: unknown;
  readonly program: unknown;
  /** Equal only for equal programs. */
  readonly digest: string;
}

/** Either side's objects are known to the other by a number. */
export type Numbered<Thing> = Thing & { readonly id: number };

export interface SentInput {
  readonly shape: readonly number[];
  readonly bytes?: Uint8Array;
}

/** It is thrown through an import that asks for elements which were not sent. */
class Unsent {
  readonly input: number;

  constructor(input: number) {
    this.input = input;
  }
}

interface Opened {
  readonly source: ModelSource;
  readonly foundry: SendingFoundry;
  readonly planner: Planner<SentProgram>;
  readonly blueprints: Map<number, Blueprint>;
  readonly stages: Map<number, Stage>;
}

export class CompilerService {
  readonly #foundryFor: FoundryFor;
  readonly #library: KernelLibrary;
  readonly #models = new Map<number, Opened>();
  #numbered = 0;

  constructor(foundryFor: FoundryFor, library: KernelLibrary) {
    this.#foundryFor = foundryFor;
    this.#library = library;
  }

  async open(
    file: string | Uint8Array,
    card: CardDescription,
    options: CompileOptions,
  ): Promise<Numbered<{ info: unknown }>> {
    const reading = typeof file === "string" ? readOnnx(file) : parseOnnx(file);
    const [source, foundry] = await Promise.all([reading, this.#foundryFor(card)]);
    const [id, planner] = [this.#numbered++, new Planner(source, foundry, this.#library, options)];
    this.#models.set(id, { source, foundry, planner, blueprints: new Map(), stages: new Map() });
    const { name, inputs, outputs, outputInfo } = source;
    return { id, info: plainOf({ name, inputs, outputs, outputInfo }) };
  }

  /** A stage goes by its number. */
  draw(
    model: number,
    sent: readonly SentInput[],
    which: "first" | "whole" | number,
  ): { unsent: number } | Numbered<{ blueprint: unknown; sequel: unknown }> {
    const { source, planner, blueprints, stages } = this.#opened(model);
    const part: Part = typeof which === "number" ? (stages.get(which) as Stage) : which;
    const given = sent.map(({ shape, bytes }, at): GivenTensor => {
      const { dtype } = (typeof part === "object" ? part : source).inputs[at];
      const elements = (): Elements => {
        if (!bytes) throw new Unsent(at);
        return new Elements(dtype, bytes);
      };
      return { dtype, shape, elements };
    });
    const numbered = (stage: Stage): Numbered<Stage> => {
      stages.set(this.#numbered, stage);
      return { id: this.#numbered++, name: stage.name, inputs: stage.inputs };
    };
    const sendable = ({ loop, next }: Sequel<Stage>): Sequel<Stage> => ({
      loop: loop && { ...loop, body: numbered(loop.body) },
      next: numbered(next),
    });
    try {
      const [blueprint, id] = [planner.draw(given, part), this.#numbered++];
      blueprints.set(id, blueprint);
      return {
        id,
        blueprint: plainBlueprint(blueprint),
        sequel: plainOf(blueprint.sequel && sendable(blueprint.sequel)),
      };
    } catch (error) {
      if (error instanceof Unsent) return { unsent: error.input };
      throw error;
    }
  }

  build(model: number, id: number, kernel: number, symbols: readonly number[]): Promise<SentBuild> {
    const { foundry, planner, blueprints } = this.#opened(model);
    const blueprint = blueprints.get(id) as Blueprint;
    const sizes = blueprint.scope.valuesOf(symbols);
    return cachedBuild([foundry.compiler(), ...planner.keyOf(blueprint, kernel, sizes)], async () => {
      const { executable, ...build } = await planner.build(blueprint, kernel, sizes);
      // A view would take all of its buffer along.
      const program = plainOf({ ...executable, binary: new Uint8Array(executable.binary) });
      return {
        build: plainOf(build),
        program,
        digest: createHash("sha256").update(serialize(program)).digest("base64"),
      };
    });
  }

  /** A copy, which is then moved to the other thread. To touch new memory takes several times as long as to copy. */
  elementsOf(model: number, id: number, weight: number, spare?: ArrayBuffer): Uint8Array<ArrayBuffer> {
    const { planner, blueprints } = this.#opened(model);
    const blueprint = blueprints.get(id) as Blueprint;
    const elements = planner.elementsOf(blueprint, blueprint.weights[weight]);
    const room = spare && spare.byteLength >= elements.length ? spare : new ArrayBuffer(elements.length);
    const copy = new Uint8Array(room, 0, elements.length);
    copy.set(elements);
    return copy;
  }

  /** Lets go of a blueprint or a stage, or with neither of the model. */
  forget(model: number, id?: number): void {
    if (id === undefined) this.#models.delete(model);
    else for (const things of ["blueprints", "stages"] as const) this.#models.get(model)?.[things].delete(id);
  }

  #opened(model: number): Opened {
    const opened = this.#models.get(model);
    if (!opened) throw new Refusal("the model has been disposed");
    return opened;
  }
}

export type Request = Numbered<{ readonly method: keyof CompilerService; readonly args: readonly unknown[] }>;

export type Reply = Numbered<{
  readonly value?: unknown;
  readonly refusal?: { readonly reason: string; readonly notes: readonly string[]; readonly location?: Location };
  readonly error?: unknown;
}>;

export function serve(port: MessagePort, service: CompilerService): void {
  port.on("message", async ({ id, method, args }: Request) => {
    try {
      const value: unknown = await Reflect.apply(service[method], service, args);
      port.postMessage({ id, value } satisfies Reply, value instanceof Uint8Array ? [value.buffer as ArrayBuffer] : []);
    } catch (error) {
      if (!(error instanceof Refusal)) return port.postMessage({ id, error } satisfies Reply);
      const { reason, notes, location: at } = error;
      const location = at && { file: at.file, line: at.line, column: at.column };
      port.postMessage({ id, refusal: { reason, notes, location } } satisfies Reply);
    }
  });
}
