/** Reads a scheduled launch: which warps do what and in which order, its channels, and its shared memory. */

import { flow, type Operation, type Region, type Value } from "@core/ir";
import { formatShape } from "@core/runtime";
import { block, independent, planSharedMemory, schedule, type Target, thread } from "@dialect/gpu-layout";
import { counted } from "../quantities.ts";
import type { ChannelSummary, Extent, LaunchSummary, Place, Step } from "./explanation.ts";
import type { Sources } from "./sources.ts";

const engines = { bulk: "the copy engine", threads: "asynchronous copies", plain: "loads and stores" } as const;

const isStorage = (op: Operation): boolean =>
  op.is(block.Allocate) || op.is(schedule.Ring) || op.is(schedule.Staging) || op.is(block.Barriers);

/** The tensor or the buffer that a window, a slot or a barrier lies in. */
function storageOf(value: Value): Value {
  const op = value.producer;
  return op?.is(block.Window) || op?.is(schedule.Slot) || op?.is(block.BarrierAt) ? storageOf(op.operands[0]) : value;
}

/** Buffers that have the same name are numbered. */
function nameOf(part: Value): string {
  const value = storageOf(part);
  const op = value.producer;
  const { name = "buffer" } = value;
  const launch = op?.enclosing(thread.Launch);
  const namesakes = launch?.nested.filter((other) => isStorage(other) && other.result.name === value.name) ?? [];
  return op && namesakes.length > 1 ? `${name} ${namesakes.indexOf(op) + 1}` : name;
}

const ringsOf = ({ result }: schedule.ChannelOp): schedule.RingOp[] =>
  [...result.users].filter((op) => op.is(schedule.Ring));
const contentsOf = (channel: Value): string[] =>
  [...channel.users]
    .filter((op) => op.is(schedule.Ring) || op.is(schedule.SumsRing))
    .map(({ result }) => nameOf(result));

/** What an op does that a picture of the pipeline shows. */
function actionOf(op: Operation): readonly [Step["kind"], string] | undefined {
  const move = (from: Value, to: Value): string => `${nameOf(from)} → ${nameOf(to)}`;
  const factor = (value: Value): string => (value.type instanceof block.WindowType ? nameOf(value) : "registers");
  if (op.is(schedule.Acquire)) return ["wait", `take a free slot of ${contentsOf(op.channel).join(", ")}`];
  if (op.is(schedule.Wait)) return ["wait", `wait for ${contentsOf(op.channel).join(", ")}`];
  if (op.is(schedule.TakeSums)) return ["wait", `wait for the products of ${contentsOf(op.channel).join(", ")}`];
  if (op.is(schedule.ClaimSums)) return ["wait", `take a free slot of ${contentsOf(op.channel).join(", ")}`];
  if (op.is(schedule.ReleaseAfterProducts))
    return ["wait", `hand on the slot of ${contentsOf(op.channel).join(", ")} once the products end`];
  if (op.is(schedule.Release) || op.is(schedule.OfferSums))
    return ["wait", `free the slot of ${contentsOf(op.channel).join(", ")}`];
  if (op.is(schedule.CopyAsync) || op.is(block.Copy)) return ["copy", `copy ${move(op.source, op.target)}`];
  if (op.is(schedule.GatherAsync)) return ["copy", `gather ${move(op.base, op.target)}`];
  if (op.is(schedule.Deposit)) return ["copy", `registers → ${nameOf(op.target)}`];
  if (op.is(schedule.StartDot)) return ["product", `start ${op.instruction}: ${factor(op.a)} × ${factor(op.b)}`];
  if (op.is(schedule.IssueDot)) return ["product", `issue ${factor(op.a)} × ${factor(op.b)}`];
  if (op.is(schedule.LoadSums)) return ["memory", `load ${nameOf(op.sums)} from tensor memory`];
  if (op.is(block.Dot)) return ["product", `${op.instruction ?? "multiply"}: ${factor(op.a)} × ${factor(op.b)}`];
  if (op.is(schedule.Await) || op.is(block.AwaitProducts))
    return ["wait", op.pending ? `wait, leaving ${counted(op.pending, "product")} in flight` : "wait for the products"];
  if (op.is(schedule.Barrier)) return ["wait", "barrier"];
  if (op.is(schedule.ClusterBarrier)) return ["wait", "barrier across the cluster"];
  if (op.is(schedule.PingPong) && (op.step === "take" || op.step === "pass")) return ["wait", `${op.step} the turn`];
  if (op.is(block.Arrive)) return ["wait", `arrive at ${nameOf(op.barrier)}`];
  if (op.is(block.WaitForPhase)) return ["wait", `wait at ${nameOf(op.barrier)}`];
  if (op.is(block.Load) || op.is(block.Gather)) return ["memory", `load from ${nameOf(op.operands[0])}`];
  if (op.is(block.Store)) return ["memory", `store to ${nameOf(op.window)}`];
  if (op.is(schedule.BulkStore)) return ["memory", `store to ${nameOf(op.window)}, by the copy engine`];
  if (op.is(block.Scatter)) return ["memory", `store to ${nameOf(op.base)}`];
  if (op.is(block.Atomic)) return ["memory", `atomic ${op.kind} on ${nameOf(op.base)}`];
  return op.definition.elementwise && block.isTile(op.result) ? ["arithmetic", op.name.split(".")[1]] : undefined;
}

/** A run of arithmetic is one step, which lists each operation once. */
function merged(steps: readonly Step[]): Step[] {
  const runs: Step[] = [];
  for (const step of steps) {
    const last = runs.at(-1);
    if (step.kind !== "arithmetic" || last?.kind !== "arithmetic") runs.push(step);
    else
      runs[runs.length - 1] = { ...last, label: [...new Set(`${last.label}, ${step.label}`.split(", "))].join(", ") };
  }
  return runs;
}

export function describeSchedule(
  launch: thread.LaunchOp,
  target: Target,
  sources: Sources,
): Pick<LaunchSummary, "warps" | "roles" | "channels" | "sharedMemory"> {
  const channels = launch.findAll(schedule.Channel);
  const channelAt = (op: Operation): number | undefined => {
    const number = channels.findIndex((channel) => channel === op || op.operands.includes(channel.result));
    return number < 0 ? undefined : number;
  };

  const stepsIn = (region: Region): Step[] => merged(region.operations.flatMap(stepsOf));
  function stepsOf(op: Operation): Step[] {
    const place = sources.placeOf(op.location);
    const around = (kind: Step["kind"], label: string, region: Region): Step[] => {
      const body = stepsIn(region);
      return body.some((step) => step.kind !== "arithmetic") ? [{ kind, label, place, body }] : body;
    };
    if (op.is(flow.If)) return [...around("branch", "if", op.whenTrue), ...around("branch", "else", op.whenFalse)];
    if (op.is(flow.For)) return around("loop", independent.of(op) ? "for each point of the grid" : "loop", op.body);
    const [kind, label] = actionOf(op) ?? [];
    return kind && label ? [{ kind, label, place, channel: channelAt(op) }] : [];
  }

  const roles = launch.findAll(block.Role).map((role) => {
    const { firstWarp = 0, warps, registers } = role;
    const computes = role.nested.some((op) => op.results.some(block.isTile) && !op.is(block.Load));
    return { name: computes ? "compute" : "copy", firstWarp, warps, registers, steps: stepsIn(role.body) };
  });

  const fillsOf = (rings: readonly Operation[]): Place[] => {
    const places = launch.nested.flatMap((op) => {
      if (!(op.is(schedule.CopyAsync) || op.is(schedule.GatherAsync) || op.is(schedule.Deposit))) return [];
      return rings.includes(storageOf(op.target).producer as Operation) ? (sources.placeOf(op.location) ?? []) : [];
    });
    return [...new Set(places)];
  };

  const plan = planSharedMemory(launch, target);
  const length = launch.nested.length;
  const sharedMemory = [...plan.lives].map(([{ op, bytes }, [from, to]]): Extent => {
    const { type } = op.result;
    const isBuffer = type instanceof block.SharedType;
    const ring = op.is(schedule.Ring) ? schedule.channelOf(op.channel).depth : 1;
    return {
      name: op.is(schedule.Channel) ? `barriers of ${contentsOf(op.result).join(", ")}` : nameOf(op.result),
      type: isBuffer ? `${type.element.name}${formatShape(type.shape)}` : "barriers",
      ...{ offset: Number(op.attributes.offset), bytes, life: [from / length, Math.min(to + 1, length) / length] },
      slots: op.is(schedule.Staging) ? op.warps * op.buffers : ring,
      owner: channelAt(op),
      place: sources.placeOf(op.location),
      fills: fillsOf([op]),
    };
  });

  const summaryOf = (channel: schedule.ChannelOp): ChannelSummary => {
    const fills = [...channel.result.users].flatMap((op) => {
      if (op.is(schedule.CopyAsync)) return engines[op.engine];
      return op.is(schedule.GatherAsync) ? engines.threads : op.is(schedule.Deposit) ? engines.plain : [];
    });
    const traits = [
      `filled by ${[...new Set(fills)].join(" and ")}`,
      channel.transport === "barriers" ? "handed over at barriers" : "issued ahead by the warps that read it",
      ...(channel.inRegisters ? ["with one more stage in registers"] : []),
      ...(channel.fillers.length > 1 ? [`shared by ${counted(channel.fillers.length, "block")}`] : []),
    ];
    return {
      buffers: contentsOf(channel.result),
      depth: channel.depth,
      slotBytes: ringsOf(channel).reduce((bytes, { result }) => bytes + block.sharedType(result).bytes, 0),
      description: traits.join(", "),
      place: sources.placeOf(channel.location),
      fills: fillsOf(ringsOf(channel)),
    };
  };

  const { warps } = launch;
  return {
    warps,
    roles: roles.length > 0 ? roles : [{ name: "all", firstWarp: 0, warps, steps: stepsIn(launch.body) }],
    channels: channels.map(summaryOf),
    sharedMemory: sharedMemory.sort((a, b) => a.offset - b.offset),
  };
}
