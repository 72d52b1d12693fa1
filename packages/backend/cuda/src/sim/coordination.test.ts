import { simulatorDevice } from "@backend/cpu";
import { describe, expect, test } from "vitest";
import { launch, type Shape, when } from "../../../cpu/src/simulator/kernel.fixture.ts";
import { cudaDialect as dialect } from "../instructions/dialect.ts";
import { cudaTarget } from "../target.ts";
import { instructionSet, target } from "./hopper.fixture.ts";
import { cudaInstructionSet } from "./index.ts";

const device = simulatorDevice(target, instructionSet);
const run = (lines: string[], shape?: Shape) => () => launch(device, {}, lines.join("\n"), { dialect, ...shape });

describe("an mbarrier", () => {
  const initialise = (arrivals: number): string =>
    when("(lane == 0)", `cuda.mbarrier_init (0) {arrivals = ${arrivals}}`);
  const arrive = "cuda.mbarrier_arrive (0) {expectedBytes = 0}";
  const wait = (parity: number): string => `cuda.mbarrier_wait (0), (${parity})`;

  test("lets a wait for parity 1 through at first, and then flips with each phase", () => {
    expect(run([initialise(32), wait(1), arrive, wait(0), wait(0), arrive, wait(1)])).not.toThrow();
    expect(run([initialise(32), arrive, wait(1)])).toThrow(/deadlock.*waits for phase 1/s);
  });

  test("counts each active thread, of which elect picks one", () => {
    const body = [initialise(2), "%one = cuda.elect : bool", when("%one", arrive), wait(0)];
    expect(run(body)).toThrow(/lacks 1 of its 2 arrivals/);
  });

  test("counts arrivals from another block", () => {
    const body = (rank: string) => [
      initialise(32),
      "cuda.cluster_sync",
      `cuda.mbarrier_arrive_at (0), ${rank}`,
      wait(0),
    ];
    expect(run(body("(block ^ 1)"), { blocks: 2, cluster: 2 })).not.toThrow();
    expect(run(body("(2)"), { blocks: 2, cluster: 2 })).toThrow(/has no block of rank 2/);
  });

  test("must be initialised, and then left alone", () => {
    expect(run([initialise(32), "thread.store_shared (4), %block", arrive])).toThrow(/has been overwritten/);
    expect(run([arrive])).toThrow(/no mbarrier is initialised at 0/);
  });
});

describe("setmaxnreg", () => {
  const handOver = (producer: number, consumers: number) =>
    run(
      [
        when("(warp < 4)", `cuda.setmaxnreg {registers = ${producer}, change = "shrink"}`),
        when("(3 < warp)", `cuda.setmaxnreg {registers = ${consumers}, change = "grow"}`),
      ],
      { warps: 12, registers: 168 },
    );

  test("grows by no more than others have given up", () => {
    expect(handOver(24, 240)).not.toThrow();
    expect(handOver(40, 232)).not.toThrow();
    expect(handOver(40, 240)).toThrow(/deadlock.*waits to grow from 168 registers to 240/s);
  });

  test("takes only the counts that the manual allows", () => {
    expect(handOver(28, 232)).toThrow(/a multiple of 8 from 24 to 256/);
    expect(handOver(176, 232)).toThrow(/cannot shrink to 176/);
  });
});

test("Ampere refuses Hopper's instructions", () => {
  const ampere = simulatorDevice(cudaTarget("sm_80"), cudaInstructionSet(cudaTarget("sm_80")));
  expect(() => launch(ampere, {}, "cuda.wgmma_fence", { dialect })).toThrow(/has no instruction cuda.wgmma_fence/);
});
