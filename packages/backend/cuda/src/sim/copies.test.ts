import { simulatorDevice } from "@backend/cpu";
import { f16 } from "@core/ir";
import { Tensor } from "@core/runtime";
import { describe, expect, test } from "vitest";
import { launch, range, type Shape, when } from "../../../cpu/src/simulator/kernel.fixture.ts";
import { cudaDialect as dialect } from "../instructions/dialect.ts";
import { instructionSet, mapOf, stage, target } from "./hopper.fixture.ts";

const device = simulatorDevice(target, instructionSet);
/** Holds 100 · row + column + 1. */
const matrix = (rows: number, columns: number): Tensor =>
  Tensor.from(f16, [rows, columns], (at) => 100 * Math.floor(at / columns) + (at % columns) + 1, device);

/** The first element of each 16 bytes that the body leaves in the last block's shared memory. */
function chunksAfter(x: Tensor, body: string, chunks: number, shape: Shape = {}): unknown[] {
  const out = Tensor.empty(f16, [8 * chunks], device);
  const dump = when("(block + 1 == blocks)", stage("out", chunks, "out"));
  launch(device, { x, out }, `${body}\n${dump}`, { dialect, sharedBytes: 2056, ...shape });
  return [...out.toArray()].filter((_, at) => at % 8 === 0);
}

test.each([
  [2, [Number.NaN, Number.NaN, Number.NaN]],
  [1, [1, Number.NaN, Number.NaN]],
  [0, [1, 0, Number.NaN]],
])("cp.async lands only what a wait for all but %i groups covers", (pending, expected) => {
  const body = `
    cuda.cp_async (0), %x, (0) {bytes = 16}
    cuda.cp_async_commit
    cuda.cp_async (16), %x, (9999), (lane < 0) {bytes = 16}
    cuda.cp_async_commit
    cuda.cp_async (32), %x, (8) {bytes = 16}
    cuda.cp_async_wait {pending = ${pending}}`;
  expect(chunksAfter(matrix(1, 16), body, 3)).toEqual(expected);
});

const leader = (body: string): string => when("(lane == 0)", body);
const initialise = leader("cuda.mbarrier_init (2048) {arrivals = 1}");
const expectBytes = (bytes: number): string => leader(`cuda.mbarrier_arrive (2048) {expectedBytes = ${bytes}}`);
const wait = "cuda.mbarrier_wait (2048), (0)";
const load = (bytes: number, { address = 0, column = 0, row = 0 } = {}): string =>
  [
    initialise,
    expectBytes(bytes),
    leader(`cuda.tma_load %map, (${address}), (2048), [(${column}), (${row})]`),
    wait,
  ].join("\n");

describe("TMA", () => {
  // The manual's figures: which chunk of its row lies at each place of eight 128-byte lines.
  test.each([
    [32, "01010101 10101010 01010101 10101010 01010101 10101010 01010101 10101010"],
    [64, "01230123 10321032 23012301 32103210 01230123 10321032 23012301 32103210"],
    [128, "01234567 10325476 23016745 32107654 45670123 54761032 67452301 76543210"],
  ])("swizzles over %i bytes", (span, figure) => {
    const [rows, columns] = [1024 / span, span / 2];
    const x = Tensor.from(f16, [rows, columns], (at) => at, device);
    const chunks = chunksAfter(x, load(1024), 64, { host: mapOf([columns, rows], span) });
    const expected = [...figure.replaceAll(" ", "")].map((chunk, at) => 8 * (at - (at % (span / 16)) + Number(chunk)));
    expect(chunks).toEqual(expected);
  });

  test("swizzles by the address, and not by the place in the box", () => {
    const chunks = chunksAfter(matrix(1, 64), load(128, { address: 128 }), 16, { host: mapOf([64, 1], 128) });
    expect(chunks.slice(8)).toEqual([9, 1, 25, 17, 41, 33, 57, 49]);
  });

  test("fills what is outside with zeros, and counts those bytes too", () => {
    const body = load(128, { column: 8, row: -1 });
    expect(chunksAfter(matrix(2, 16), body, 8, { host: mapOf([16, 4]) })).toEqual([0, 0, 9, 0, 109, 0, 0, 0]);
  });

  test("a multicast reaches the other block, and its barrier", () => {
    const send = when("(block + lane == 0)", "cuda.tma_load %map, (0), (2048), [(0), (1)], (3)");
    const body = [initialise, "cuda.cluster_sync", expectBytes(32), send, wait].join("\n");
    expect(chunksAfter(matrix(2, 16), body, 2, { host: mapOf([16, 1]), blocks: 2, cluster: 2 })).toEqual([101, 109]);
  });

  const store = (row: number): string => `cuda.tma_store %map, (0), [(8), (${row})]\ncuda.bulk_commit`;
  const waitForStore = "cuda.bulk_wait_read {pending = 0}";

  test("a store drops what is outside", () => {
    const x = Tensor.zeros(f16, [2, 16], device);
    const body = `${stage("y", 4, "in")}\n${leader(`${store(1)}\n${waitForStore}`)}`;
    launch(device, { x, y: matrix(2, 16) }, body, { dialect, host: mapOf([16, 2]) });
    expect([...x.toArray()]).toEqual(range(32).map((at) => Math.max(0, at - 23)));
  });

  const padded = (): Tensor => new Tensor(matrix(2, 16).storage, f16, [2, 12], [16, 1]);
  test.each([
    ["a destination off 128 bytes", matrix(2, 16), [16, 2], load(64, { address: 64 }), /not aligned to 128/],
    ["a column off 16 bytes", matrix(2, 16), [16, 2], load(64, { column: 4 }), /misaligned: a box starts 8 bytes/],
    ["a stride off 16 bytes", matrix(2, 12), [8, 2], load(32), /each stride must be a multiple of 16/],
    ["a side over 256", matrix(2, 16), [8, 257], load(32), /each side of the box/],
    ["rows off 16 bytes", matrix(2, 16), [4, 2], load(16), /rows must be a multiple of 16/],
    ["expecting too much", matrix(2, 16), [16, 2], load(80), /deadlock.*got 16 bytes fewer/s],
    ["expecting too little", matrix(2, 16), [16, 2], load(48), /deadlock.*got 16 bytes more/s],
    ["a load never waited for", matrix(2, 16), [16, 2], load(64).replace(wait, ""), /ends before a copy into it/],
    ["a store never waited for", matrix(2, 16), [16, 2], leader(store(0)), /ends while a bulk store/],
    ["a store before the start", matrix(2, 16), [16, 2], leader(store(-1)), /negative coordinate/],
    ["a store to ragged rows", padded(), [16, 2], leader(store(0)), /rows of x have 24 bytes/],
  ])("%s is a fault", (_, x, box, body, message) => {
    expect(() => chunksAfter(x, body, 1, { host: mapOf(box) })).toThrow(message);
  });
});
