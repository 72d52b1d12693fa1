import { f32, Refusal } from "@core/ir";
import { expect, test } from "vitest";
import { MemoryDevice } from "../memory-device.fixture.ts";
import { Tensor } from "../tensor.ts";
import { summarizeTimes, type Timing, type TimingOptions } from "../timing.ts";
import { type Progress, search } from "./search.ts";
import { type Configuration, configurationsOf } from "./space.ts";
import { StandIns } from "./stand-ins.ts";

/** Its time is what the work says that it took. */
class ScriptedDevice extends MemoryDevice {
  elapsed = 0;
  readonly failures: Refusal[] = [];

  override synchronize(): void {
    for (const failure of this.failures.splice(0)) throw failure;
  }

  override time(work: () => void, options?: TimingOptions): Timing {
    super.time(work, options);
    return summarizeTimes([this.elapsed]);
  }
}

/** Searches among kernels that should double a 3. A configuration says how each behaves. */
async function searchAmong(configurations: readonly Configuration[]) {
  const device = new ScriptedDevice();
  const x = Tensor.full(f32, [1], 3, device);
  const standIns = new StandIns();
  const working = standIns.keeping(x);
  const events: string[] = [];
  const progress: Progress[] = [];
  const trials = await search({
    device,
    configurations,
    standIns,
    timing: { runs: 2, warmups: 0 },
    onProgress: (step) => progress.push(step),
    findFault: () => (working.toArray()[0] === 6 ? undefined : "not 6"),
    async compile({ id, time = 1, factor = 2, spillBytes = 0, fails }) {
      events.push(`begin ${id}`);
      await Promise.resolve();
      events.push(`end ${id}`);
      if (fails === "compiling") throw new Refusal("too large");
      if (fails === "internally") throw new TypeError("a bug");
      const unknown = { registers: null, stackBytes: null, blocksPerSm: null };
      const kernel = {
        name: "double",
        ...unknown,
        spillBytes: Number(spillBytes),
        sharedBytes: 0,
        threads: 1,
        warnings: [],
        notes: [],
      };
      const run = (): void => {
        if (fails === "launching") throw new Refusal("a requirement");
        if (fails === "running") device.failures.push(new Refusal("an assertion"));
        const [value] = working.toArray();
        events.push(`run ${id} on ${value}`);
        device.write(working.storage, 0, new Uint8Array(Float32Array.of(value * Number(factor)).buffer));
        device.elapsed = Number(time);
      };
      return { report: { target: "host", scratchBytes: 0, kernels: [kernel] }, run };
    },
  });
  return {
    outcomes: trials.map(({ configuration, outcome }) => `${configuration.id} ${outcome}`),
    events,
    progress,
    x,
  };
}

test("the fastest that is right comes first, and every other has its reason", async () => {
  const { outcomes, events } = await searchAmong([
    { id: "a", time: 5 },
    { id: "b", time: 1, factor: 4 },
    { id: "c", time: 2, spillBytes: 16 },
    { id: "d", fails: "compiling" },
    { id: "e", fails: "launching" },
    { id: "f", time: 3 },
    { id: "g", fails: "running" },
  ]);
  expect(outcomes).toEqual(["f timed", "a timed", "b wrong", "e refused", "g refused", "c spills", "d refused"]);
  expect(events.filter((event) => /^run [bcd]/.test(event))).toEqual(["run b on 3"]);
});

test("all compile side by side before any runs, and each run starts from the caller's values", async () => {
  const { events, progress, x } = await searchAmong([{ id: "a" }, { id: "b" }]);
  const runs = ["a", "b"].flatMap((id) => Array(3).fill(`run ${id} on 3`));
  expect(events).toEqual(["begin a", "begin b", "end a", "end b", ...runs]);
  expect([...x.toArray()]).toEqual([3]);
  const steps = ["compiling", "timing"].flatMap((phase) => [0, 1, 2].map((done) => ({ phase, done, total: 2 })));
  expect(progress).toEqual(steps);
});

test("where all spill, all are timed", async () => {
  const { outcomes } = await searchAmong([
    { id: "a", time: 2, spillBytes: 4 },
    { id: "b", time: 1, spillBytes: 8 },
  ]);
  expect(outcomes).toEqual(["b timed", "a timed"]);
});

test("a fault of the compiler is not passed off as a refusal", async () => {
  await expect(searchAmong([{ id: "a" }, { id: "b", fails: "internally" }])).rejects.toThrow("a bug");
});

test("a space is every combination, and undefined is the default", () => {
  expect(configurationsOf({ bm: [64, 128], stages: [undefined, 2] })).toStrictEqual([
    { bm: 64 },
    { bm: 64, stages: 2 },
    { bm: 128 },
    { bm: 128, stages: 2 },
  ]);
  expect(() => configurationsOf({ bm: [] })).toThrow("bm takes a list of one or more");
});

test("a stand-in chooses the variant that its tensor does", () => {
  const view = Tensor.zeros(f32, [4, 12], new MemoryDevice()).slice(1, 1, 9).transposed;
  const blank = new StandIns().blank(view);
  expect([blank.facts, blank.strides]).toEqual([view.facts, view.strides]);
  expect([blank.toArray()[0], view.toArray()[0]]).toEqual([Number.NaN, 0]);
});
