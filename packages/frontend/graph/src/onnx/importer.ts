/** Walks a model's nodes for one set of input shapes, and inlines its functions and subgraphs, up to its end or to a cut. */
import { type Location, onBehalfOf, type Region, refuse } from "@core/ir";
import { assembleGraph, constantIn, GraphBuilder } from "../builder/build.ts";
import { withOrigin } from "../builder/emit.ts";
import { GraphValue } from "../builder/value.ts";
import { concerning } from "../concerning.ts";
import { Origin } from "../dialect/origin.ts";
import { randomInput } from "../plan/random-input.ts";
import type { Control, GivenInput, InputInfo, Staged, StageSource } from "../plan/source.ts";
import type { Size } from "../sizes/size.ts";
import { Arrivals, Cut, type Frame } from "./cut.ts";
import type { Attributes, OnnxFunction, OnnxGraph, OnnxModel, OnnxNode } from "./format/model.ts";
import { StoredTensor } from "./format/tensor.ts";
import { isHalf, widenHalfFloats } from "./half-floats.ts";
import { Knowledge } from "./knowledge.ts";
import { carriesSequence, staged, unrolled } from "./loops.ts";
import {
  asTensor,
  type Datum,
  type NodeContext,
  type OperatorTable,
  type Packing,
  type Repetition,
} from "./operators/operator.ts";
import { namesCaptured, namesRead } from "./order.ts";
import { describeNode } from "./support.ts";

interface Scope {
  /** An initialiser enters the graph when it is first used. An optional input that a call leaves out is undefined. */
  readonly names: Map<string, Datum | StoredTensor | undefined>;
  readonly outer?: Scope;
  readonly opset: number;
  /** Those of the call, inside a function. */
  readonly attributes: Attributes;
}

/** A graph to import, and where in it to start. */
export interface Entry extends Pick<Scope, "opset" | "attributes"> {
  /** What messages call it. */
  readonly name: string;
  readonly model: OnnxModel;
  readonly operators: OperatorTable;
  readonly packings: ReadonlyMap<OnnxNode, Packing>;
  readonly graph: OnnxGraph;
  readonly inputs: readonly InputInfo[];
  readonly frames: readonly Frame[];
}

/** One node's import. */
interface Visit {
  readonly origin: Origin;
  readonly answers: Map<number, readonly GraphValue[]>;
  /** Those inside it, if the import resumes there. */
  readonly frames: readonly Frame[];
  questions: number;
}

const mostNodes = 200_000;

/** The nodes whose casts are the model's own. */
const stating = new WeakSet<Location>();

class Importer {
  readonly #entry: Entry;
  readonly #body: Region;
  readonly #graph: GraphBuilder;
  readonly #knowledge: Knowledge;
  readonly #arrivals: Arrivals;
  /** One graph needs none, and would only join the same items again and again. */
  readonly #packings: Entry["packings"] | undefined;
  #control: Control;
  #imported = 0;

  constructor(
    entry: Entry,
    inputs: readonly GraphValue[],
    body: Region,
    given: readonly GivenInput[],
    control: Control,
  ) {
    this.#entry = entry;
    this.#body = body;
    this.#control = control;
    this.#packings = control === "staged" ? entry.packings : undefined;
    this.#graph = new GraphBuilder(body);
    this.#knowledge = new Knowledge(body, given);
    const values = inputs.map((input, at) => (given[at].sizes ? this.#listOf(given[at].sizes, input) : input));
    this.#arrivals = new Arrivals(new Map(values.map((value, at) => [entry.inputs[at].name, value])), body);
  }

  start(): Datum[] {
    const { graph, opset, attributes, frames } = this.#entry;
    return this.#inline(graph, [], { opset, attributes }, frames);
  }

  #listOf(sizes: readonly Size[], { dtype, shape }: GraphValue): GraphValue {
    const [first, ...others] = sizes.map((size) => this.#graph.full(dtype, [1], size));
    return first.concat(0, ...others).reshape(shape);
  }

  #inline(
    graph: OnnxGraph,
    inputs: readonly (readonly [string, Datum])[],
    around: Omit<Scope, "names">,
    frames: readonly Frame[],
  ): Datum[] {
    const initialisers = graph.initialisers.map((tensor) => [tensor.name, tensor] as const);
    return this.#run(
      graph,
      { ...around, names: new Map<string, Datum | StoredTensor>([...initialisers, ...inputs]) },
      frames,
    );
  }

  #run({ nodes, outputs }: OnnxGraph | OnnxFunction, scope: Scope, [resumed, ...inner]: readonly Frame[]): Datum[] {
    for (const [name, passed] of resumed?.names ?? []) scope.names.set(name, this.#arrivals.all(passed));
    for (let at = resumed?.at ?? 0; at < nodes.length; at++) {
      const [origin, isResumed] = [new Origin(describeNode(nodes[at])), at === resumed?.at];
      const answers = [...(isResumed ? resumed.answers : [])].map(
        ([question, all]) => [question, all.map(this.#arrivals.one)] as const,
      );
      const visit: Visit = { origin, answers: new Map(answers), frames: isResumed ? inner : [], questions: 0 };
      try {
        concerning(origin.subject, () => withOrigin(this.#body, origin, () => this.#import(nodes[at], scope, visit)));
      } catch (error) {
        if (error instanceof Cut)
          this.#addFrame(error, at, [...nodes.slice(at).flatMap(namesRead), ...outputs], scope, visit);
        throw error;
      }
    }
    return outputs.map((name) => this.#find(name, scope) ?? refuse(`the output ${JSON.stringify(name)} is left out`));
  }

  #addFrame(cut: Cut, at: number, needed: readonly string[], { names }: Scope, visit: Visit): void {
    const live = [...new Set(needed)].flatMap((name) => {
      const datum = names.get(name);
      return datum && !(datum instanceof StoredTensor) ? [[name, cut.passAll(datum)] as const] : [];
    });
    const answers = new Map([...visit.answers].map(([question, all]) => [question, all.map((each) => cut.pass(each))]));
    if (cut.frames.length === 0 && cut.answer) answers.set(cut.answer[0], [...cut.answer[1]]);
    cut.frames.unshift({ at, names: new Map(live), answers });
  }

  #find(name: string, scope: Scope | undefined): Datum | undefined {
    if (!scope) refuse(`${JSON.stringify(name)} is not an input, an initialiser or the output of a node`);
    if (!scope.names.has(name)) return this.#find(name, scope.outer);
    const found = scope.names.get(name);
    const datum = found instanceof StoredTensor ? this.#constant(found).named(name) : found;
    scope.names.set(name, datum);
    return datum;
  }

  #import(node: OnnxNode, scope: Scope, visit: Visit): void {
    if (++this.#imported > mostNodes)
      refuse(`with its functions and loops written out, the model has more than ${mostNodes} nodes`);
    const { model, operators } = this.#entry;
    const inputs = node.inputs.map((name) => (name ? this.#find(name, scope) : undefined));
    const attributes: Attributes = new Map(
      [...node.attributes].flatMap(([name, given]) => {
        const value = given.kind === "reference" ? scope.attributes.get(given.to) : given;
        return value ? [[name, value]] : [];
      }),
    );
    const callee = model.functions.get(node.operator);
    const scopeOf = ({ inputs: names, opset = scope.opset, defaults }: OnnxFunction): Scope => ({
      names: new Map(names.map((name, at) => [name, inputs[at]])),
      opset,
      attributes: new Map([...defaults, ...attributes]),
    });
    const results = callee
      ? this.#run(callee, scopeOf(callee), visit.frames)
      : operators[node.operator].apply(inputs, attributes, this.#contextOf(node, scope, visit));
    if (results[0] instanceof GraphValue && isHalf(results[0].dtype)) visit.origin.half = results[0].dtype;
    if (!callee && operators[node.operator].statesTypes) stating.add(visit.origin);
    for (const [at, name] of node.outputs.entries()) {
      if (!name) continue;
      if (at >= results.length) refuse(`it names ${node.outputs.length} outputs, but has ${results.length}`);
      const given = results[at] ?? refuse(`it gives nothing for its output ${JSON.stringify(name)}`);
      const result = given instanceof GraphValue ? this.#knowledge.simplest(given, this.#graph) : given;
      if (result instanceof GraphValue && !result.toValue().name) result.named(name);
      scope.names.set(name, result);
    }
  }

  #contextOf(node: OnnxNode, scope: Scope, visit: Visit): NodeContext {
    const context: NodeContext = {
      opset: scope.opset,
      outputCount: node.outputs.length,
      graph: this.#graph,
      packing: this.#packings?.get(node),
      constant: (tensor) => this.#constant(tensor),
      decide: (value) => this.#knowledge.decide(this.#readable(value, visit)),
      sizesOf: (value) => this.#knowledge.sizesOf(this.#readable(value, visit)),
      known: (value) => this.#knowledge.known(value.toValue()),
      randomness: () => ({ input: asTensor(this.#find(randomInput.name, scope)), number: node.draw ?? 0 }),
      inline: (graph, inputs) => {
        if (inputs.length !== graph.inputs.length) refuse(`its subgraph should take ${inputs.length} inputs`);
        const named = graph.inputs.map(({ name }, at) => [name, inputs[at]] as const);
        return this.#inline(graph, named, { ...scope, outer: scope }, visit.frames);
      },
      repeat: (loop) => this.#repeat(loop, context, scope, visit),
    };
    return context;
  }

  #constant({ elements, shape }: StoredTensor): GraphValue {
    return constantIn(this.#body, elements, shape);
  }

  #cut(): Cut {
    const names = this.#entry.inputs.map(({ name }) => name);
    return new Cut(names, (value) => this.#knowledge.isConstant(value));
  }

  /** The same value, where the host can read it. */
  #readable(value: GraphValue, visit: Visit): GraphValue {
    const question = visit.questions++;
    const [answer] = visit.answers.get(question) ?? [];
    if (answer) return answer;
    if (this.#control === "staged" && this.#knowledge.needsDevice(value.toValue())) {
      const cut = this.#cut();
      cut.answer = [question, [cut.pass(value)]];
      throw cut;
    }
    if (this.#control === "whole" && this.#knowledge.followsProduct(value.toValue()))
      refuse(
        "a shape or a branch here depends on what the model's layers compute, so the model is not one graph",
        "`run` takes such a model, unless this is in a loop that does more to a sequence than append to it",
      );
    return value;
  }

  #repeat(loop: Repetition, context: NodeContext, scope: Scope, visit: Visit): readonly Datum[] {
    const [question, control] = [visit.questions++, this.#control];
    const answer = visit.answers.get(question);
    if (answer) return answer;
    if (control !== "staged" || carriesSequence(loop)) {
      // No stage can start in the middle of a loop that is written out.
      this.#control = control === "staged" ? "whole" : control;
      try {
        return unrolled(loop, context);
      } finally {
        this.#control = control;
      }
    }
    const found = namesCaptured(loop.body)
      .filter(Boolean)
      .map((name) => [name, this.#find(name, scope)] as const);
    const captured = new Map(found.flatMap(([name, datum]) => (datum ? [[name, datum] as const] : [])));
    const [cut, { subject }] = [this.#cut(), visit.origin];
    const { body, ...wiring } = staged(loop, context, cut, captured);
    const source = sourceAt({
      ...this.#entry,
      ...{ name: `${this.#entry.name}: ${subject}`, opset: scope.opset, attributes: scope.attributes },
      ...{ graph: loop.body, inputs: body.inputs, frames: [{ at: 0, names: body.names, answers: new Map() }] },
    });
    cut.loop = { ...wiring, subject, body: source };
    cut.answer = [question, [...wiring.carried, ...wiring.stacked].map(({ result }) => result)];
    throw cut;
  }
}

/** The builder is spoken to by no line of the user's, and so need not look for one. */
const nowhere: Location = { file: "", line: 0, column: 0 };

function importStage(entry: Entry, given: readonly GivenInput[], control: Control): Staged {
  const declared = entry.inputs.map(({ name, dtype }, at) => [name, { dtype, shape: given[at].shape }] as const);
  let cut: Cut | undefined;
  const outputsOf = (values: readonly GraphValue[], body: Region): (readonly [string, GraphValue])[] => {
    try {
      const results = new Importer(entry, values, body, given, control).start();
      return entry.graph.outputs.map((name, at) => [
        name,
        concerning(`output ${JSON.stringify(name)}`, () => asTensor(results[at])),
      ]);
    } catch (error) {
      if (!(error instanceof Cut)) throw error;
      cut = error;
      return [...cut.outputs];
    }
  };
  const graph = onBehalfOf(nowhere, () => assembleGraph(entry.name, declared, outputsOf));
  widenHalfFloats(graph, ({ location }) => location !== undefined && stating.has(location));
  if (!cut) return { graph };
  return {
    graph,
    sequel: { loop: cut.loop, next: sourceAt({ ...entry, inputs: [...cut.inputs.values()], frames: cut.frames }) },
  };
}

export const sourceAt = (entry: Entry): StageSource => ({
  name: entry.name,
  inputs: entry.inputs,
  stage: (given, control) => concerning(entry.name, () => importStage(entry, given, control)),
});
