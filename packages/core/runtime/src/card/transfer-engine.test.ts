import { u8 } from "@core/ir";
import { describe, expect, test, vi } from "vitest";
import { MemoryDevice } from "../memory-device.fixture.ts";
import { Tensor } from "../tensor.ts";
import { inlineBytes, LazyCard } from "./lazy-driver.fixture.ts";
import { MemoryPool, type PooledStorage } from "./pool.ts";
import { Queue } from "./queue.ts";
import { largestSmallCopy, type StagingLimits, StagingPool } from "./staging-pool.ts";
import { largestPinnedAtOnce, largestQueuedDownload, TransferEngine } from "./transfer-engine.ts";

const [small, large, larger] = [100, 2 * largestSmallCopy, 2 * largestQueuedDownload];
const [kernels, inward, outward] = [0, 1, 2];
const host = new MemoryDevice();

/** The values that the bytes take. */
const valuesIn = (bytes: Uint8Array): number[] =>
  bytes.every((byte) => byte === bytes[0]) ? [bytes[0]] : [...new Set(bytes)];
const valuesOf = (tensor: Tensor): number[] => valuesIn(tensor.toBytes());

function scene(limits?: StagingLimits, workspaceBytes = large) {
  const card = new LazyCard();
  const { driver } = card;
  const queue = new Queue(driver);
  const device = Object.assign(new MemoryDevice("card"), {
    allocate: (byteLength: number) => memory.allocate(byteLength),
    copy: (to: PooledStorage, _: number, from: PooledStorage, __: number, byteLength: number) =>
      driver.copy(queue.stream, to.address, from.address, byteLength),
  });
  const memory: MemoryPool = new MemoryPool(device, driver);
  const pool = new StagingPool(driver, memory, limits);
  const engine = new TransferEngine(driver, queue, pool);
  const workspace = memory.allocate(workspaceBytes);

  /** As a model would: every run works in the same memory. */
  async function run(value: number, byteLength = large): Promise<Tensor> {
    const [transfer, own] = [engine.begin(), new Tensor(workspace, u8, [byteLength])];
    const input = new Uint8Array(byteLength).fill(value);
    transfer.upload(own, input);
    input.fill(255);
    card.increment(workspace.address, byteLength);
    const result = transfer.download(own, host);
    await transfer.finish();
    return result;
  }
  return { card, driver, queue, memory, pool, engine, run };
}

describe.each([[[]], [[kernels]], [[inward]], [[outward]], [[inward, kernels]], [[outward, inward, kernels]]])(
  "when the streams %j run ahead",
  (eager) => {
    test.each([0, 1, 100])(
      "runs that overlap each get their own result, and the host never waits, at %i steps a poll",
      async (steps) => {
        const { card, run } = scene(undefined, larger);
        card.stepsPerPoll = steps;
        card.eager = eager;
        const sizes = [larger, small, inlineBytes, large, inlineBytes, small];
        for (const base of [0, 100]) {
          const first = sizes.map((size, at) => run(base + 10 * at, size));
          // These take the slots of the first run while the others are in flight.
          const later = first[0].then(() => Promise.all([run(base + 60), run(base + 70, small)]));
          const results = [...(await Promise.all(first)), ...(await later)];
          expect(results.map(valuesOf)).toEqual(results.map((_, at) => [base + 10 * at + 1]));
        }
        expect(card.blockingCalls).toBe(0);
      },
    );

    test("an upload waits for the work that last used its mirror's memory", async () => {
      const { card, driver, queue, memory, run } = scene();
      card.eager = eager;
      const freed = memory.allocate(large);
      driver.fill(queue.stream, freed.address, large, 99);
      freed.dispose();
      expect(valuesOf(await run(1))).toEqual([2]);
    });
  },
);

test("a run ends before the next one's kernels start, by when the next one's input may have arrived", async () => {
  const { card, run } = scene(undefined, larger);
  for (const result of await Promise.all([run(0, larger), run(0, larger)])) result.dispose();
  card.eager = [inward];
  const [first, second] = [run(1, larger), run(2, larger)];
  await first;
  const left = card.streams.map(({ steps, done }) => steps.length - done);
  expect(left).toEqual([4, 0, 2]);
  await second;
});

test("a run's kernels need not wait for the output of the one before", async () => {
  const { card, run } = scene(undefined, larger);
  card.eager = [inward, kernels];
  const [first, second] = [run(1, larger), run(2, larger)];
  await first;
  expect(card.streams.map(({ steps, done }) => steps.length - done)).toEqual([0, 0, 2]);
  await second;
});

test("an output of middling size does not change streams", async () => {
  const { card, run } = scene();
  expect([valuesOf(await run(1)), card.streams[outward].steps.length]).toEqual([[2], 0]);
});

test("an array that was handed over is the caller's own, and its tensor keeps the elements", async () => {
  const { card, run } = scene();
  const [kept, result] = [await run(1), await run(3)];
  const array = kept.toBytes();
  kept.dispose();
  result.toBytes().fill(50);
  for (const value of [10, 20]) (await run(value)).dispose();
  expect([valuesIn(array), card.blockingCalls]).toEqual([[2], 0]);
  card.collectLoans();
  for (const value of [30, 40]) await run(value);
  expect([valuesOf(result), valuesOf(result), card.blockingCalls]).toEqual([[4], [4], 1]);
});

test("a result that is written is read as it then is, and each read gives an array of its own", async () => {
  const result = await scene().run(1);
  result.slice(0, 0, 1).zero();
  result.toBytes().fill(9);
  expect(valuesOf(result)).toEqual([0, 2]);
});

test("slots are reused once their results are disposed or collected", async () => {
  const { card, run } = scene();
  for (let value = 0; value < 8; value++) {
    using result = await run(value);
    expect(valuesOf(result)).toEqual([value + 1]);
    card.collectLoans();
  }
  expect(card.pinnings).toBe(2);
});

test("past their limit results are copied, and past the pool's the host waits", async () => {
  const { card, run } = scene({ pinnedBytes: 4 * large, lentBytes: 2 * large });
  const results = [];
  for (let value = 0; value < 5; value++) results.push(await run(value));
  expect([card.pinnedBytes, card.blockingCalls]).toEqual([4 * large, 0]);
  results.push(...(await Promise.all([5, 6, 7].map((value) => run(value)))));
  expect([card.pinnedBytes, card.blockingCalls]).toEqual([4 * large, 4]);
  expect(results.map(valuesOf)).toEqual(results.map((_, value) => [value + 1]));
});

test("idle slots of another size make way", async () => {
  const { card, run } = scene({ pinnedBytes: 2 * large, lentBytes: 0 });
  for (const size of [large, small, large]) expect(valuesOf(await run(1, size))).toEqual([2]);
  expect([card.pinnedBytes, card.blockingCalls]).toEqual([2 * large, 0]);
});

test("a machine that can pin nothing gets its results all the same", async () => {
  const { card, memory, run } = scene();
  card.canPin = false;
  expect((await Promise.all([run(1), run(2, small)])).map(valuesOf)).toEqual([[2], [3]]);
  memory.trim();
  expect(memory.reservedBytes).toBe(large);
});

test("a release frees idle slots at once, and the others after their transfer or their result", async () => {
  const { card, memory, pool, run } = scene();
  (await run(1)).dispose();
  pool.release();
  memory.trim();
  expect([card.pinnedBytes, memory.reservedBytes]).toEqual([0, large]);
  const [kept, inFlight] = [await run(1), run(2)];
  pool.release();
  const results = [kept, await inFlight];
  expect(card.pinnedBytes).toBe(2 * large);
  for (const result of results) result.toBytes().fill(0);
  (await run(7)).dispose();
  expect(results.map(valuesOf)).toEqual([[2], [3]]);
  card.collectLoans();
  pool.release();
  expect(card.pinnedBytes).toBe(0);
});

test("after a wait that failed, its slots are not reused, and later waits go on", async () => {
  const { card, run } = scene();
  card.failure = new Error("the wait failed");
  await expect(run(1, small)).rejects.toThrow("the wait failed");
  card.failure = undefined;
  expect([valuesOf(await run(2, small)), card.pinnings]).toEqual([[3], 4]);
});

test("a run that is over at the first poll takes no thread, and still lets the event loop turn", async () => {
  const { card, driver, run } = scene();
  const [offThread, turn] = [vi.spyOn(driver, "synchronizeEventsAsync"), vi.fn()];
  card.stepsPerPoll = 100;
  setImmediate(turn);
  expect(valuesOf(await run(1, small))).toEqual([2]);
  expect([offThread.mock.calls.length, turn.mock.calls.length]).toEqual([0, 1]);
});

test("each array of a prefaulted result has its elements as they are then, and is the caller's own", async () => {
  const { run } = scene();
  const [read, written] = [await run(1, largestSmallCopy), await run(2, largestSmallCopy)];
  const first = read.toBytes();
  expect(valuesIn(first)).toEqual([2]);
  first.fill(9);
  expect([valuesOf(read), valuesIn(first), valuesOf(written.zero())]).toEqual([[2], [9], [0]]);
});

test.each([true, false])("a huge result waits on the card while another thread pins its slot: %s", async (canPin) => {
  const { card, driver, queue, memory, engine } = scene();
  card.canPin = canPin;
  const own = new Tensor(memory.allocate(2 * largestPinnedAtOnce), u8, [2 * largestPinnedAtOnce]);
  async function download(value: number): Promise<Tensor> {
    const transfer = engine.begin();
    driver.fill(queue.stream, queue.use(own.storage), own.size, value);
    const result = transfer.download(own, host);
    await transfer.finish();
    return result;
  }
  const results = await Promise.all([1, 2].map(download));
  expect(results.map(valuesOf)).toEqual([[1], [2]]);
  if (!canPin) return;
  expect([card.pinnings, card.pinningsApart, card.blockingCalls]).toEqual([2, 2, 0]);
  results[0].dispose();
  card.collectLoans();
  expect([valuesOf(await download(3)), valuesOf(results[1]), card.pinnings]).toEqual([[3], [2], 2]);
});

test.each([small, inlineBytes, large, largestPinnedAtOnce + 1])(
  "a read of %i bytes follows the work before it",
  (length) => {
    const { card, driver, queue, memory, engine } = scene();
    const { address } = memory.allocate(length);
    driver.write(queue.stream, address, new Uint8Array(length).fill(7));
    for (const expected of [8, 9]) {
      const bytes = new Uint8Array(length);
      card.increment(address, length);
      engine.read(address, bytes);
      expect(valuesIn(bytes)).toEqual([expected]);
    }
  },
);
