import { whyNoCuda } from "@backend/cuda";
import { whyNoHip } from "@backend/hip";
import { expect, test } from "vitest";
import { cpu, device } from "./index.ts";

test("a name gives one device, always the same", () => {
  expect(device("cpu")).toBe(cpu);
  expect(device("sim:sm_90a")).toBe(device("sim:sm_90a"));
  expect(device("sim:sm_80").target.name).toBe("sm_80");
});

test("auto is the card if there is one", () => {
  expect(device().name).toBe(!whyNoCuda() ? "cuda" : !whyNoHip() ? "hip" : "cpu");
});

test("an unknown name is refused, with those that there are", () => {
  expect(() => device("gpu")).toThrow(/no device "gpu"\n.*auto, cpu, reference, cuda, cuda:N, hip/);
  expect(() => device("sim:sm_70")).toThrow(/no target "sm_70"\n.*sm_80/);
});
