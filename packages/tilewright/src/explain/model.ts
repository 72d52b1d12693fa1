/** Fuses and plans a model as a run would, and keeps what went into each kernel and why it ends where it does. */
import { arith, type Operation, print, type Value } from "@core/ir";
import { type Device, formatShape } from "@core/runtime";
import type { Target } from "@dialect/gpu-layout";
import {
  arrayType,
  graph as dialect,
  type Fusion,
  type GraphOptions,
  memoryOf,
  optimiseGraph,
  type Plan,
  pinned,
  pinnedAll,
  planGraph,
  timeStep,
  traitsOf,
  workOf,
} from "@frontend/graph";
import { graphKernels } from "@library/kernels";
import type { Unit } from "../cli/units.ts";
import { floorOn } from "../floor.ts";
import { formatBytes, formatTime } from "../quantities.ts";
import type { AboveFloor, Extent, Figure, FusedKernel, ModelExplanation } from "./explanation.ts";

const bytesOf = (value: Value): number => (pinned(arrayType(value).size) * arrayType(value).element.bits) / 8;
const totalBytes = (values: Iterable<Value>): number => [...values].reduce((sum, value) => sum + bytesOf(value), 0);
const typeOf = (value: Value): string =>
  `${arrayType(value).element.name}${formatShape(pinnedAll(arrayType(value).shape))}`;

/** Views and constants compute nothing. */
function operationOf(op: Operation): string[] {
  if (op.is(dialect.View) || op.is(arith.Splat)) return [];
  if (op.is(dialect.Call)) return [`call ${op.callee.name}`];
  return [op.is(dialect.Reduce) ? `reduce ${op.kind}` : op.name.split(".")[1]];
}

/** Each distinct kernel is timed once. The device may want other tiles than the target does, so it has its own plan. */
function timesOn(device: Device, { graph }: Plan, options: GraphOptions): number[] {
  const { steps } = planGraph(graph, graphKernels, device.target, options);
  const distinct = new Map(steps.map((step) => [step.key, step]));
  const times = new Map([...distinct].map(([key, step]) => [key, timeStep(step, device)]));
  return steps.map(({ key }) => times.get(key) ?? 0);
}

const mostListed = 8;

function furthestAboveFloor({ steps }: Plan, times: readonly number[], device: Device): AboveFloor[] {
  const floorOf = floorOn(device);
  const kernels = [...new Set(steps.map(({ key }) => key))].map((key): AboveFloor => {
    const launches = [...steps.keys()].filter((at) => steps[at].key === key);
    const [milliseconds, floor] = [times[launches[0]], floorOf(workOf(steps[launches[0]].kernel))];
    return { launches, milliseconds: milliseconds * launches.length, floor: floor * launches.length };
  });
  const lossOf = ({ milliseconds, floor }: AboveFloor): number => milliseconds - floor;
  return kernels
    .filter((kernel) => lossOf(kernel) > 0)
    .sort((a, b) => lossOf(b) - lossOf(a))
    .slice(0, mostListed);
}

/** `units` are the distinct kernels, to which the launches refer by number. */
export function explainModel(
  specialise: () => dialect.GraphOp,
  options: GraphOptions,
  target: Target,
  device?: Device,
): { model: ModelExplanation; units: Unit[] } {
  const fusions = new Map<Operation, Fusion>();
  const onFusion = (fusion: Fusion): unknown => fusions.set(fusion.kernel, fusion);
  const graph = optimiseGraph(specialise(), { ...options, ...traitsOf(target), onFusion }, specialise);
  const plan = planGraph(graph, graphKernels, target, options);
  const { steps } = plan;
  const times = device && timesOn(device, plan, options);

  const distinct = new Map(steps.map((step) => [step.key, step]));
  const numbers = new Map([...distinct.keys()].map((key, number) => [key, number]));
  const order = new Map<Operation | undefined, number>(steps.map(({ kernel }, at) => [kernel, at]));
  const isWeight = ({ producer }: Value): boolean => producer !== undefined && !order.has(producer);
  const arrayOf = (value: Value) => {
    const output = graph.outputs[graph.body.terminator.operands.indexOf(value)];
    const given = value.producer ? output : graph.inputs[value.position];
    return { name: given ?? value.name ?? `result of ${(order.get(value.producer) ?? 0) + 1}`, type: typeOf(value) };
  };

  const launches = steps.map(({ kernel, key }, at): FusedKernel => {
    const { members, boundaries } = fusions.get(kernel) as Fusion;
    return {
      kernel: numbers.get(key) as number,
      operations: members.flatMap(operationOf),
      names: [...new Set(members.flatMap(({ results }) => results.flatMap(({ name }) => name ?? [])))],
      reads: kernel.buffers
        .filter((value) => !isWeight(value))
        .map((value) => ({ ...arrayOf(value), from: order.get(value.producer) })),
      weightBytes: totalBytes(kernel.buffers.filter(isWeight)),
      writes: kernel.results.map((value, result) => ({
        ...arrayOf(value),
        reason: boundaries[result] ?? boundaries[0],
      })),
      text: print(kernel).trimEnd(),
      milliseconds: times?.[at],
    };
  });

  const { offsets, scratchBytes } = memoryOf(plan);
  const arena = plan.arena.map(({ buffer, born, dies }, at): Extent => {
    const life = [born / steps.length, (dies + 1) / steps.length] as const;
    return {
      ...arrayOf(buffer),
      offset: offsets[at],
      bytes: bytesOf(buffer),
      slots: 1,
      life,
      owner: order.get(buffer.producer),
    };
  });

  const figures: Figure[] = [
    ["launches", `${steps.length}`],
    ["distinct kernels", `${distinct.size}`],
    ["weights", formatBytes(totalBytes(new Set(steps.flatMap(({ kernel }) => kernel.buffers.filter(isWeight)))))],
    ["arena", formatBytes(scratchBytes)],
    ["without reuse", formatBytes(totalBytes(plan.arena.map(({ buffer }) => buffer)))],
  ];
  if (times) figures.push(["sum of times", formatTime(times.reduce((sum, time) => sum + time, 0))]);
  const timedOn = device && (device.info?.name ?? device.name);
  const aboveFloor = device && times && furthestAboveFloor(plan, times, device);
  return {
    model: { figures, inputs: graph.body.arguments.map(arrayOf), launches, arena, timedOn, aboveFloor },
    units: [...distinct.values()].map(({ lower }) => ({
      variant: lower().variant,
      block: () => lower().program,
    })),
  };
}
