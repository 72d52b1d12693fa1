/** The trials that mean something with no card. With one, all of them. */
import { whyNoCuda } from "@backend/cuda";
import { beforeAll, expect, test } from "vitest";
import { bundle } from "../../packages/tilewright/bundling.ts";
import { inProject, Workspace } from "../command/workspace.ts";

const workspace = new Workspace();
beforeAll(() => bundle({ endurance: inProject("test/endurance/run.ts") }, workspace.path("")));
const summary = (line) => workspace.run(`endurance.mjs ${line}`, {}, process.execPath).stdout;

test("the cpu serves worker threads, and survives a lack of memory and the collector, sees a changed constant and can be stopped", () => {
  expect(summary("cpu ^threads ^memory ^collector ^cache ^signals")).toMatch(/\n6 passed, 0 failed\n$/);
});

test.skipIf(whyNoCuda())("a card passes every trial", () => {
  expect(summary("cuda")).toMatch(/ passed, 0 failed\n$/);
});
