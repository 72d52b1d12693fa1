import { whyNoCuda } from "@backend/cuda";
import { whyNoHip } from "@backend/hip";
import { device } from "tilewright";
import { describe, expect, test } from "vitest";
import { tuningCases } from "../cases/tuning.ts";
import { trial } from "../fuzz/trial.ts";
import { assertRandomFreeGraph, assertRandomGraph } from "./agreement.ts";
import { graphCases } from "./cases.ts";
import { floorCases } from "./floors.ts";
import { indexCases } from "./indices.ts";

for (const name of ["cpu", "reference", "sim:sm_80", "sim:sm_90a", "sim:gfx942", "cuda", "hip"]) {
  describe.skipIf((name === "cuda" && whyNoCuda()) || (name === "hip" && whyNoHip()))(`on ${name}`, () => {
    test.each([...graphCases, ...tuningCases])("$name", ({ run }) => run(device(name)));
  });
}

for (const [name, whyNot] of Object.entries({ cuda: whyNoCuda, hip: whyNoHip }))
  test.skipIf(whyNot()).each(floorCases)(`on ${name}, $name`, ({ run }) => run(device(name)));

test.each(indexCases.filter(({ name }) => /^Gather:|many bad/.test(name)))(
  "threads do not race to report an index: $name",
  async ({ run }) => expect(await trial("sim:sm_80", run)).toEqual({ kind: "passed" }),
);

test("random graphs agree with the reference evaluator, also in fp16", async () => {
  for (let seed = 100; seed < 200; seed++) await assertRandomGraph(seed, { device: "cpu" });
  for (let seed = 200; seed < 230; seed++)
    await assertRandomGraph(seed, { device: "cpu", fp16: true }, { rtol: 3e-2, atol: 3e-2 });
});

test("so do random graphs with free sizes, each at several", async () => {
  for (let seed = 100; seed < 200; seed++) await assertRandomFreeGraph(seed, { device: "cpu" });
});
