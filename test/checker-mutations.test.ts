/**
 * The compiler and the checker, each as a test of the other. A compiled example must be clean, and must stop being so
 * when any one barrier, wait or fence is deleted. One that can go is listed, with the reason.
 */

import { checkingDevice, type Finding, formatFinding } from "@backend/cpu";
import { cudaTarget } from "@backend/cuda";
import { cudaInstructionSet } from "@backend/cuda/sim";
import type { Operation } from "@core/ir";
import { type block, lower } from "@dialect/gpu-layout";
import { exampleArguments, type Kernel } from "@frontend/tracer";
import { microscaledMatmul } from "tilewright/kernels";
import { describe, expect, test, vi } from "vitest";
import { attention } from "../examples/attention.ts";
import { specialisedMatmul } from "../examples/block/specialised-matmul.ts";
import { chunkScan } from "../examples/mamba-chunk-scan.ts";
import { matmul } from "../examples/matmul.ts";
import { Ledger } from "../packages/backend/cpu/src/simulator/checker/results.ts";

interface Subject {
  readonly name: string;
  readonly target: string;
  /** A `Kernel` of any parameters. */
  readonly kernel: unknown;
  /** Each block should get several tiles, and each tile more steps than there are stages. */
  readonly sizes: Readonly<Record<string, number>>;
  /** Which ops to delete, if not all. */
  readonly only?: RegExp;
  /** Why an op can go, by its name and its number among the ops of that name. */
  readonly redundant?: Readonly<Record<string, string>>;
}

const tile = { bm: 128, bn: 64, bk: 32, stages: 3 };
const product = { M: 640, N: 64, K: 160 };

const heads = { bm: 64, bn: 32, persistent: true };
const sequence = { B: 1, H: 2, G: 1, L: 136, D: 64 };
const steps = { bm: 64, bk: 16 };
const chunk = { B: 1, chunks: 1, G: 1, H: 4, L: 256, Q: 256, P: 32, N: 16 };

const onHopper = {
  "cuda.wgmma_fence 2": "only products of the same shape have touched the accumulator since the first fence",
};

const oneTile = "a block stores one tile, so its staging buffer is free";
const statedRoles = {
  "cuda.bulk_wait_read 1": oneTile,
  "thread.sync_warp 1": oneTile,
  "thread.barrier 2": "the lane that arrives is the one that started the copies",
};

const releasedBeforeLevels =
  "the producer has just acquired the slot of dA for this head, which is released after this one";
const oneTurn = "cb and C fill their slot once in a block's life, so no one waits for it to empty";
const afterProductWait = "wgmma.wait_group is warp-wide, and every lane read dA and dt before it";
const scanOnHopper = {
  "thread.sync_warp 1": afterProductWait,
  "thread.sync_warp 2": afterProductWait,
  "cuda.mbarrier_wait 1": oneTurn,
  "cuda.mbarrier_arrive 12": oneTurn,
  "cuda.proxy_fence 2": releasedBeforeLevels,
};
const beforePipeline =
  "the first wait of the pipeline that follows covers this copy too, unless its loop takes no step";
const oneCopyOnAmpere = { "cuda.cp_async_commit 1": beforePipeline, "cuda.cp_async_wait 1": beforePipeline };
const scanOnAmpere = {
  ...oneCopyOnAmpere,
  "cuda.cp_async_commit 2": beforePipeline,
  "cuda.cp_async_wait 2": beforePipeline,
  "cuda.cp_async_commit 4": "the first commit of the loop over steps takes the next head's copies into its own group",
};

const subjects: readonly Subject[] = [
  { name: "matmul", target: "sm_80", kernel: matmul(tile), sizes: product },
  { name: "matmul", target: "sm_90a", kernel: matmul(tile), sizes: product, redundant: onHopper },
  {
    name: "matmul in clusters",
    target: "sm_90a",
    kernel: matmul({ ...tile, bm: 256, cluster: 2 }),
    sizes: { ...product, M: 1280 },
    redundant: onHopper,
  },
  {
    name: "stated roles",
    target: "sm_90a",
    kernel: specialisedMatmul(tile),
    sizes: { ...product, M: 128 },
    redundant: statedRoles,
  },
  { name: "attention", target: "sm_80", kernel: attention(heads), sizes: sequence, redundant: oneCopyOnAmpere },
  { name: "attention", target: "sm_90a", kernel: attention(heads), sizes: sequence },
  { name: "matmul", target: "sm_100a", kernel: matmul(tile), sizes: product },
  {
    name: "matmul in pairs",
    target: "sm_100a",
    kernel: matmul({ ...tile, bm: 256, bn: 32, warps: 4, cluster: 2 }),
    sizes: { M: 1280, N: 32, K: 64 },
  },
  {
    name: "block scales",
    target: "sm_100a",
    kernel: microscaledMatmul({ bn: 32, warps: 4, stages: 2 }),
    sizes: { M: 128, N: 32, K: 640 },
    only: /tcgen05/,
    redundant: {
      "cuda.tcgen05_wait 1": "the wait for the first scales covers the zeros too, unless the loop takes no step",
    },
  },
  {
    name: "attention",
    target: "sm_100a",
    kernel: attention({ ...heads, bm: 128 }),
    sizes: { ...sequence, H: 3, D: 16 },
  },
  {
    name: "attention in pairs",
    target: "sm_100a",
    kernel: attention({ ...heads, bm: 256, warps: 4, cluster: 2 }),
    sizes: { ...sequence, H: 3, D: 32 },
    only: /tcgen05|mbarrier/,
  },
  { name: "chunk scan", target: "sm_80", kernel: chunkScan(steps), sizes: chunk, redundant: scanOnAmpere },
  { name: "chunk scan", target: "sm_90a", kernel: chunkScan(steps), sizes: chunk, redundant: scanOnHopper },
];

/** The ops whose only purpose is to order others, by label. */
function synchronisation(program: Operation): Map<string, Operation> {
  const ops = program.nested.filter(({ name }) => /\.barrier|sync_warp|_sync$|wait|fence|commit|arrive/.test(name));
  const number = (op: Operation): number => ops.filter(({ name }) => name === op.name).indexOf(op) + 1;
  return new Map(ops.map((op) => [`${op.name} ${number(op)}`, op]));
}

describe.each(subjects)("$name on $target", (subject) => {
  const [target, kernel] = [cudaTarget(subject.target), subject.kernel as Kernel];
  let lowered: block.ProgramOp | undefined;

  function check(seed: number, deleted?: string): readonly Finding[] {
    const device = checkingDevice(target, cudaInstructionSet(target), { seed });
    device.load = (program, variant) => {
      lowered ??= lower(program, variant, target).program;
      const copy = lowered.clone();
      if (deleted) synchronisation(copy).get(deleted)?.erase();
      return device.loadLowered(copy);
    };
    kernel(exampleArguments(kernel, subject.sizes, device), device);
    return device.results.findings;
  }

  /** The first finding settles it, so the run ends there. */
  function isMissed(label: string): boolean {
    const found = new Error("a finding");
    using _ = vi.spyOn(Ledger.prototype, "add").mockImplementation(() => {
      throw found;
    });
    try {
      check(0, label);
      return false;
    } catch (error) {
      if (error !== found) throw error;
      return true;
    }
  }

  test("is clean, and needs each barrier, wait and fence", () => {
    for (const seed of [0, 1, 2]) expect(check(seed).map(formatFinding)).toEqual([]);
    const labels = [...synchronisation(lowered as Operation).keys()].filter(
      (label) => subject.only?.test(label) ?? true,
    );
    expect(labels).not.toEqual([]);
    const unmissed = labels.filter((label) => !isMissed(label));
    expect(unmissed.toSorted()).toEqual(Object.keys(subject.redundant ?? {}).toSorted());
  });
});
