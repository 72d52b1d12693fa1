import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { reportingLater } from "./collector-pressure.ts";

test("each turn's changes are reported once, after it", async () => {
  const reports = [];
  const count = reportingLater((change) => reports.push(change));
  for (const change of [512, -512, 1024, 256]) count(change);
  expect(reports).toEqual([]);
  await setImmediate();
  count(-1024);
  await setImmediate();
  expect(reports).toEqual([1280, -1024]);
});
