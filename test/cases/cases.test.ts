import { cpu, type Device } from "tilewright";
import { describe, test } from "vitest";
import { caseLists } from "./index.ts";

const devices: readonly Device[] = [cpu];

for (const device of devices) {
  for (const [list, cases] of Object.entries(caseLists)) {
    describe(`${list} on ${device.name}`, () => {
      for (const { name, run } of cases) test(name, () => run(device));
    });
  }
}
