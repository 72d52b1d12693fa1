/** What the checker makes of each asynchronous instruction: a sound kernel, and that kernel with one line left out. */
import { checkingDevice } from "@backend/cpu";
import { f16 } from "@core/ir";
import { Tensor } from "@core/runtime";
import { describe, expect, test } from "vitest";
import { launch, range, type Shape, when } from "../../../cpu/src/simulator/kernel.fixture.ts";
import { cudaDialect as dialect } from "../instructions/dialect.ts";
import { instructionSet, mapOf, matrixAt, target } from "./hopper.fixture.ts";

/** A line that the kernel needs, and the kind of finding that must show without it. */
type Needed = readonly [text: string, purpose: string, kind: string];

interface Kernel {
  readonly name: string;
  readonly shape: Shape;
  readonly lines: readonly (string | Needed)[];
}

function kinds({ shape, lines }: Kernel, seed: number, dropped?: Needed): string[] {
  const device = checkingDevice(target, instructionSet, { seed });
  const body = lines.flatMap((line) => (line === dropped ? [] : typeof line === "string" ? line : line[0]));
  const x = Tensor.random(f16, [64, 16], device);
  launch(device, { x }, body.join("\n"), { dialect, host: mapOf([16, 16]), sharedBytes: 2048, ...shape });
  return device.results.findings.map(({ kind }) => kind);
}

const barrier = (warps: number): string => `thread.barrier {id = 0, warps = ${warps}}`;
const leader = (body: string): string => when("(warp + lane == 0)", body);
const [full, empty] = ["(1024)", "(1032)"];
const initialise = (address: string, arrivals: number): string =>
  leader(`cuda.mbarrier_init ${address} {arrivals = ${arrivals}}`);
const expectBox = leader(`cuda.mbarrier_arrive ${full} {expectedBytes = 512}`);
const loadBox = leader(`cuda.tma_load %map, (0), ${full}, [(0), (0)]`);
const read = (name: string): string =>
  `%${name} = cuda.ldmatrix (lane * 16) {matrices = 4, transposed = false, element = f16} : vector<8xf16>`;
const write = (value: number): string => `thread.store_shared (warp * 32 + lane * 4), (lane + ${value})`;

const kernels: readonly Kernel[] = [
  {
    name: "cp.async",
    shape: { warps: 2 },
    lines: [
      "cuda.cp_async (warp * 32 + lane * 8), %x, (warp * 32 + lane * 4) {bytes = 8}",
      ["cuda.cp_async_commit", "the commit", "in flight"],
      ["cuda.cp_async_wait {pending = 0}", "the wait", "in flight"],
      [barrier(2), "the barrier", "race"],
      read("v"),
    ],
  },
  {
    name: "a slot that TMA fills twice",
    shape: { warps: 2 },
    lines: [
      initialise(full, 1),
      initialise(empty, 2),
      [leader("cuda.mbarrier_init_fence"), "publishing", "missing fence"],
      ...[barrier(2), expectBox, loadBox],
      [`cuda.mbarrier_wait ${full}, (0)`, "the wait for the data", "in flight"],
      read("v"),
      ["cuda.proxy_fence", "the fence between the reads and the next copy", "missing fence"],
      ["thread.sync_warp", "the sync before one lane releases", "race"],
      when("(lane == 0)", `cuda.mbarrier_arrive ${empty} {expectedBytes = 0}`),
      leader(`cuda.mbarrier_wait ${empty}, (0)`),
      ...[expectBox, loadBox],
      [`cuda.mbarrier_wait ${full}, (1)`, "the last wait", "in flight"],
    ],
  },
  {
    name: "wgmma on what threads wrote",
    shape: { warps: 4 },
    lines: [
      write(0),
      ["cuda.proxy_fence", "the proxy fence", "missing fence"],
      [barrier(4), "the barrier before", "race"],
      matrixAt("m", 0, { leading: 128 }),
      ["cuda.wgmma_fence", "the wgmma fence", "missing fence"],
      "%d = cuda.wgmma %m, %m {n = 8, element = f16, transposeA = false, transposeB = false} : future<vector<4xf32>>",
      ["cuda.wgmma_commit", "the commit", "in flight"],
      ["cuda.wgmma_wait {pending = 0}", "the wait", "in flight"],
      [barrier(4), "the barrier after", "race"],
      write(1),
    ],
  },
  {
    name: "a TMA store, fenced by the thread that issues it",
    shape: { warps: 4 },
    lines: [
      ...[write(0), barrier(4)],
      [leader("cuda.proxy_fence"), "the proxy fence", "missing fence"],
      leader("cuda.tma_store %map, (0), [(0), (0)]"),
      [leader("cuda.bulk_commit"), "the commit", "in flight"],
      [leader("cuda.bulk_wait_read {pending = 0}"), "the wait", "in flight"],
      ...[barrier(4), write(1)],
    ],
  },
  {
    name: "a multicast",
    shape: { blocks: 2, cluster: 2 },
    lines: [
      ...[initialise(full, 1), initialise(empty, 1)],
      [leader("cuda.mbarrier_init_fence"), "publishing", "missing fence"],
      ...["cuda.cluster_sync", expectBox],
      when("(block + lane == 0)", `cuda.tma_load %map, (0), ${full}, [(0), (0)], (3)`),
      `cuda.mbarrier_wait ${full}, (0) {forCluster = true}`,
      leader(`cuda.mbarrier_arrive_at ${empty}, (block ^ 1)`),
      ["cuda.cluster_sync", "staying until the peer is done", "in flight"],
    ],
  },
];

describe.each(kernels)("$name", (kernel) => {
  const seeds = range(4);

  test("is clean", () => {
    expect(seeds.flatMap((seed) => kinds(kernel, seed))).toEqual([]);
  });

  const needed = kernel.lines.filter((line) => typeof line !== "string");
  test.each(needed.map((line) => ({ line, purpose: line[1], kind: line[2] })))(
    "without $purpose: $kind",
    ({ line, kind }) => {
      const found = seeds.map((seed) => kinds(kernel, seed, line));
      expect(found).not.toContainEqual([]);
      // The order of the warps may decide how a fault shows, but never whether it does.
      expect(found.flat()).toContain(kind);
    },
  );
});

test.each([
  ["arrival", leader(`cuda.mbarrier_arrive_at ${full}, (block ^ 1)`)],
  ["copy", `${expectBox}\n${when("(block + lane == 0)", `cuda.tma_load %map, (0), ${full}, [(0), (0)], (3)`)}`],
])("a wait for another block's %s needs the scope of the cluster", (name, signal) => {
  const found = (attributes: string): string[] => {
    const start = [initialise(full, 1), leader("cuda.mbarrier_init_fence"), "cuda.cluster_sync"];
    const lines = [...start, signal, `cuda.mbarrier_wait ${full}, (0) ${attributes}`, "cuda.cluster_sync"];
    return kinds({ name, shape: { blocks: 2, cluster: 2 }, lines }, 0);
  };
  expect([found("{forCluster = true}"), found("")]).toEqual([[], ["missing fence"]]);
});
