/** A graph of f16 as a problem. A set of options is a tiling, which each of its products is told to take. */
import type { Configuration } from "@core/runtime";
import { GraphModel, Planner } from "@frontend/graph";
import { graphKernels } from "@library/kernels";
import { cpu, type Device, f16, type GraphBuilder, type GraphValue, Tensor } from "tilewright";
import { graphSource } from "../../packages/tilewright/src/models.ts";
import { PeriodicTensor } from "./periodic.ts";
import type { Problem } from "./problem.ts";

type Named<Value> = Readonly<Record<string, Value>>;

export interface GraphCase {
  readonly inputs: Named<readonly number[]>;
  readonly weights?: Named<readonly number[]>;
  readonly output: readonly number[];
  define(values: Named<GraphValue<typeof f16>>, graph: GraphBuilder): GraphValue;
  expected(values: Named<PeriodicTensor<typeof f16>>, coordinates: readonly number[]): (column: number) => number;
}

const mapped = <From, To>(named: Named<From>, make: (value: From) => To): Named<To> =>
  Object.fromEntries(Object.entries(named).map(([name, value]) => [name, make(value)]));

export function poseGraph(device: Device, subject: GraphCase): Problem {
  let seed = 0;
  const drawnOn = (place: Device, shapes: GraphCase["weights"] = {}) =>
    mapped(shapes, (shape) => new PeriodicTensor(f16, shape, place, ++seed));
  const [given, fixed] = [drawnOn(device, subject.inputs), drawnOn(cpu, subject.weights)];
  const [inputs, weights] = [given, fixed].map((drawn) => mapped(drawn, ({ tensor }) => tensor));
  const y = Tensor.empty(f16, subject.output, device);
  const source = graphSource("layer", inputs, (values, graph) => ({
    y: subject.define({ ...values, ...mapped(weights, (tensor) => graph.constant(tensor)) }, graph),
  }));
  return {
    tensors: [...Object.values(inputs), ...Object.values(weights), y],
    checks: [{ output: y, expectedRow: (coordinates) => subject.expected({ ...given, ...fixed }, coordinates) }],
    async build(tiling) {
      const library = graphKernels.tiled(tiling as Configuration);
      const model = new GraphModel(source, new Planner(source, device, library, { fp16: true }), device);
      return { run: await model.prepare(inputs, { outputs: { y } }), report: await model.report(inputs) };
    },
  };
}
