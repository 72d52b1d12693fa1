import type { Driver } from "@native/addon";
import { expect, test, vi } from "vitest";
import type { Journal } from "../logs/journal.ts";
import { Queue } from "./queue.ts";

function idleQueue() {
  const driver = {
    createStream: vi.fn(),
    synchronize: vi.fn(),
    beginCapture: vi.fn(),
    endCapture: vi.fn(),
    replay: vi.fn(),
  };
  return { driver, queue: new Queue(driver as unknown as Driver) };
}

const journalThat = (drain: () => void) => ({ drain: vi.fn(drain) }) as unknown as Journal;

test("with no journal to read, nothing is waited for", () => {
  const { driver, queue } = idleQueue();
  queue.drainJournals();
  expect(driver.synchronize).not.toHaveBeenCalled();
});

test("every journal is drained, and the first failure is thrown once", () => {
  const { queue } = idleQueue();
  const journals = ["first", "second"].map((name) => journalThat(() => expect.fail(name)));
  for (const journal of journals) queue.watch(journal);
  expect(() => queue.drainJournals()).toThrow("first");
  queue.drainJournals();
  for (const { drain } of journals) expect(drain).toHaveBeenCalledOnce();
});

test("a captured kernel's journal is drained after each replay, and not before", () => {
  const { queue } = idleQueue();
  const journal = journalThat(() => {});
  const graph = queue.capture(() => queue.watch(journal));
  for (const replays of [0, 1, 2]) {
    queue.drainJournals();
    expect(journal.drain).toHaveBeenCalledTimes(replays);
    graph.replay();
  }
});
