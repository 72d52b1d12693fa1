import { expect, test, vi } from "vitest";
import { DeviceFault, watchingForFaults } from "./faults.ts";

const illegal = "cuStreamSynchronize failed: an illegal memory access was encountered (CUDA_ERROR_ILLEGAL_ADDRESS)";

function scene() {
  const calls = [
    "loadKernel",
    "launch",
    "replay",
    "beginCapture",
    "endCapture",
    "synchronize",
    "allocate",
    "free",
    "record",
    "hasHappened",
  ];
  const bare = Object.fromEntries(calls.map((name) => [name, vi.fn(() => ({}))]));
  bare.synchronizeAsync = vi.fn(async () => {});
  bare.synchronizeEventsAsync = vi.fn(async () => {});
  const [driver, stream] = [watchingForFaults(bare), {}];
  const launch = (name) => driver.launch(stream, driver.loadKernel({}, { name }), 1, new Uint8Array());
  const fail = (message) =>
    bare.synchronize.mockImplementationOnce(() => {
      throw new Error(message);
    });
  return { bare, driver, stream, launch, fail };
}

test("a fault names the kernel since the last wait, and every later call repeats it", () => {
  const { bare, driver, stream, launch, fail } = scene();
  launch("innocent");
  driver.synchronize(stream);
  launch("guilty");
  fail(illegal);
  expect(() => driver.synchronize(stream)).toThrow(
    /^guilty faulted on the card: .*illegal memory.*\n.*context is lost/,
  );
  expect(() => driver.allocate(16)).toThrow(DeviceFault);
  driver.free(16);
  expect([bare.allocate.mock.calls, bare.free.mock.calls]).toEqual([[], []]);
});

test("a graph's kernels are suspects once it is replayed, and not before", async () => {
  const { bare, driver, stream, launch } = scene();
  const [graph] = [["first", "second"], ["unplayed"]].map((names) => {
    driver.beginCapture(stream);
    for (const name of names) launch(name);
    return driver.endCapture(stream);
  });
  driver.replay(stream, graph);
  bare.synchronizeAsync.mockRejectedValueOnce(new Error(illegal));
  await expect(driver.synchronizeAsync(stream)).rejects.toThrow(/^one of first, second faulted/);
});

test("work that was waited for off the thread is no suspect, and what was queued meanwhile is", async () => {
  const { driver, stream, launch, fail } = scene();
  launch("innocent");
  const waiting = driver.synchronizeAsync(stream);
  launch("guilty");
  await waiting;
  fail(illegal);
  expect(() => driver.synchronize(stream)).toThrow(/^guilty faulted/);
});

test("work before an event that has happened is no suspect, unless it was queued again", async () => {
  const { bare, driver, stream, launch } = scene();
  const [event, again] = [{}, driver.loadKernel({}, { name: "again" })];
  launch("innocent");
  driver.launch(stream, again, 1, new Uint8Array());
  driver.record(stream, event);
  driver.launch(stream, again, 1, new Uint8Array());
  await driver.synchronizeEventsAsync([event]);
  bare.synchronizeEventsAsync.mockRejectedValueOnce(new Error(illegal));
  await expect(driver.synchronizeEventsAsync([event])).rejects.toThrow(/^again faulted/);
});

test("a poll clears the work before its event only once that has happened, and reports a fault", () => {
  const { bare, driver, stream, launch } = scene();
  for (const name of ["innocent", "guilty"]) {
    const event = {};
    launch(name);
    driver.record(stream, event);
    bare.hasHappened.mockReturnValueOnce(name === "innocent");
    expect(driver.hasHappened(event)).toBe(name === "innocent");
  }
  bare.hasHappened.mockImplementationOnce(() => {
    throw new Error(illegal);
  });
  expect(() => driver.hasHappened({})).toThrow(/^guilty faulted/);
});

test("a binary that the driver does not know is refused, with the likely cause", () => {
  const { bare, launch } = scene();
  bare.loadKernel.mockImplementationOnce(() => {
    throw new Error("device kernel image is invalid (CUDA_ERROR_INVALID_IMAGE)");
  });
  expect(() => launch("new")).toThrow(/^the driver cannot load a kernel.*older major version/s);
});

test("another error passes as it is, and the card stays in use", () => {
  const { driver, stream, fail } = scene();
  fail("invalid argument (CUDA_ERROR_INVALID_VALUE)");
  expect(() => driver.synchronize(stream)).toThrow(/^invalid argument/);
  expect(() => driver.synchronize(stream)).not.toThrow();
});
