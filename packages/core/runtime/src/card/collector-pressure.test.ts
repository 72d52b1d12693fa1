import { expect, test } from "vitest";
import { CollectorPressure } from "./collector-pressure.ts";

const mebibyte = 2 ** 20;

/** With what the collector has been told, in MiB. */
function onCardOf(gibibytes) {
  const reports = [];
  const pressure = new CollectorPressure(gibibytes * 2 ** 30, (change) => reports.push(change / mebibyte));
  return { pressure, reports };
}

test("memory that is disposed and taken again is reported once", () => {
  const { pressure, reports } = onCardOf(4);
  for (let run = 0; run < 3; run++) {
    pressure.taken(100 * mebibyte);
    pressure.freed(100 * mebibyte, "owner");
  }
  expect(reports).toEqual([100]);
});

test("memory that is left to the collector is reported each time, though the pool does not grow", () => {
  const { pressure, reports } = onCardOf(4);
  for (let run = 0; run < 2; run++) {
    pressure.taken(100 * mebibyte);
    pressure.freed(100 * mebibyte, "collector");
  }
  expect(reports).toEqual([100, -100, 100, -100]);
});

test("a 64th of a large card counts as 64 MiB, and small tensors are reported together", () => {
  const { pressure, reports } = onCardOf(64);
  for (let count = 0; count < 1024; count++) pressure.taken(mebibyte);
  expect(reports).toEqual(Array(64).fill(1));
});
