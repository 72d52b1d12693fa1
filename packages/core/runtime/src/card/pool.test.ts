import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test, vi } from "vitest";
import { MemoryDevice } from "../memory-device.fixture.ts";
import { MemoryPool } from "./pool.ts";

/** A pool over a card of `capacity` bytes, which never gives an address twice. */
function poolOf(capacity: number): MemoryPool {
  let [used, next] = [0, 0];
  return new MemoryPool(new MemoryDevice("card"), {
    allocate(byteLength) {
      if (used + byteLength > capacity) return 0;
      used += byteLength;
      return ++next * capacity;
    },
    free(_, byteLength) {
      used -= byteLength;
    },
  });
}

test("a freed block serves the next request of about its size, once", () => {
  const pool = poolOf(8192);
  const first = pool.allocate(1000);
  first.dispose();
  first.dispose();
  expect(pool.allocate(1020).address).toBe(first.address);
  expect(pool.allocate(1020).address).not.toBe(first.address);
});

test("a retained block waits for both owners, and one that crossed streams for the device", () => {
  const pool = poolOf(8192);
  const storage = pool.allocate(256);
  const retained = storage.retain();
  storage.dispose();
  expect(pool.allocate(256).address).not.toBe(storage.address);
  retained.crossStreams();
  retained.dispose();
  expect(pool.allocate(256).address).not.toBe(storage.address);
  pool.settle();
  expect(pool.allocate(256).address).toBe(storage.address);
});

test("a full card gives up its idle blocks before it refuses", () => {
  const pool = poolOf(4096);
  pool.allocate(3072).dispose();
  const held = pool.allocate(4096);
  expect(() => pool.allocate(1)).toThrow("card is out of memory");
  held.dispose();
  expect([pool.allocate(1).byteLength, pool.reservedBytes]).toEqual([1, 256]);
});

test("the collector frees what was not disposed of", async () => {
  setFlagsFromString("--expose-gc");
  const pool = poolOf(4096);
  pool.allocate(4096);
  await vi.waitFor(() => {
    runInNewContext("gc()");
    pool.trim();
    expect(pool.reservedBytes).toBe(0);
  }, 30_000);
});
