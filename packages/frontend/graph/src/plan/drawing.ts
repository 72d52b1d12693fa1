/** From a plan to its blueprint. */
import { createHash } from "node:crypto";
import type { Value } from "@core/ir";
import { siteOf } from "../dialect/checks.ts";
import { Constant } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { bytesOf } from "../lowering/kernel-argument.ts";
import type { Arena, Blueprint, Launch, Weight } from "./blueprint.ts";
import type { Plan, Step } from "./plan.ts";

/** Numbers things as it first meets them. */
class Numbering<Thing> {
  readonly #numbers = new Map<Thing, number>();

  readonly of = (thing: Thing): number => {
    if (!this.#numbers.has(thing)) this.#numbers.set(thing, this.#numbers.size);
    return this.#numbers.get(thing) as number;
  };

  get things(): Thing[] {
    return [...this.#numbers.keys()];
  }
}

/** What a blueprint leaves with its compiler. */
export interface Remainder {
  /** One step for each kernel's number. */
  readonly kernels: readonly Step[];
  /** By their buffers. */
  readonly constants: ReadonlyMap<number, Uint8Array>;
}

export function drawingOf(plan: Plan): Remainder & { drawing: Omit<Blueprint, "scope" | "settled" | "lifted"> } {
  const { graph, preparations, prelude, steps } = plan;
  const all = [...preparations, ...prelude, ...steps];
  const [buffers, keys, checks] = [
    new Numbering<Value>(),
    new Numbering<string>(),
    new Numbering<Step["checks"][number]>(),
  ];
  const launches = new Map(
    all.map((step): [Step, Launch] => [
      step,
      {
        kernel: keys.of(step.key),
        reads: step.kernel.buffers.map(buffers.of),
        writes: step.written.map(buffers.of),
        checks: step.checks.map(checks.of),
        preloads: step.preloads
          .filter(({ from }) => !(from && plan.aliases.has(from)))
          .map(({ result, from }) => ({ to: buffers.of(result), from: from && buffers.of(from) })),
      },
    ]),
  );
  const launchOf = (step: Step): Launch => launches.get(step) as Launch;
  const inputs = graph.body.arguments.map(buffers.of);
  const outputs = graph.body.terminator.operands.map((value, at) => ({
    name: graph.outputs[at],
    buffer: buffers.of(value),
  }));

  // A recipe is a hash, and so stays short however deep the ingredients go.
  const weights = new Map<Value, Weight>();
  const addWeight = (value: Value, text: string, source: Pick<Weight, "isConstant" | "launch">): unknown =>
    weights.set(value, {
      buffer: buffers.of(value),
      recipe: createHash("sha256").update(text).digest("base64"),
      ...source,
    });
  const constants = new Map<number, Uint8Array>();
  const written = new Set(all.flatMap((step) => step.written));
  for (const value of buffers.things.filter((each) => each.producer && !written.has(each))) {
    const elements = value.definedBy(Constant)?.elements;
    addWeight(value, elements?.key ?? "empty", { isConstant: elements !== undefined });
    if (elements) constants.set(buffers.of(value), elements.bytes);
  }
  for (const step of preparations) {
    const ingredients = step.kernel.buffers.map((buffer) => weights.get(buffer)?.recipe);
    for (const [at, result] of step.written.entries())
      addWeight(result, `${at} ${step.key}(${ingredients})`, { isConstant: false, launch: launchOf(step) });
  }

  const numbered = (arena: Plan["arena"]): Arena =>
    arena.map(({ buffer, bytes, above }) => ({ buffer: buffers.of(buffer), bytes, above }));
  const ports = [...graph.body.arguments, ...graph.body.terminator.operands];
  const byKey = new Map(all.map((step) => [step.key, step]));
  const drawing = {
    inputs,
    outputs,
    weights: [...weights.values()],
    prelude: prelude.map(launchOf),
    tables: numbered(plan.tables),
    steps: steps.map(launchOf),
    arena: numbered(plan.arena),
    aliases: [...plan.aliases].map(([from, to]) => [buffers.of(from), buffers.of(to)] as const),
    buffers: buffers.things
      .map((value) => graph.declared?.[ports.indexOf(value)] ?? arrayType(value))
      .map((type) => ({ dtype: type.element, shape: type.shape, bytes: bytesOf(type) })),
    kernelCount: byKey.size,
    checks: checks.things.map(siteOf),
    asserts: steps.some((step) => step.asserts),
  };
  return { drawing, kernels: [...byKey.values()], constants };
}
