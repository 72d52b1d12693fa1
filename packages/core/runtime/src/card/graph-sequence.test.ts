import type { Driver, Handle } from "@native/addon";
import { expect, test } from "vitest";
import { GraphSequence } from "./graph-sequence.ts";
import { Queue } from "./queue.ts";

/** Step `i` launches `grids[i]` blocks, or nothing for 0. A run gives the grids that reached the card, and what that took. */
function sequenceOf(length: number) {
  const counts = { launched: 0, revised: 0, captured: 0 };
  let [ran, draft]: (number[] | undefined)[] = [[], undefined];
  const driver = {
    createStream: () => ({}),
    createEvent: () => ({}),
    record() {},
    wait() {},
    launch(_stream, _kernel, blocks) {
      if (!draft) counts.launched++;
      (draft ?? ran)?.push(blocks);
    },
    beginRevisableCapture() {
      counts.captured++;
      draft = [];
    },
    endCapture() {
      const graph = draft;
      draft = undefined;
      return graph;
    },
    revise(graph, launch, blocks) {
      counts.revised++;
      graph[launch] = blocks;
    },
    replay: (_stream, graph) => ran?.push(...graph),
  } as unknown as Driver;
  const [queue, kernel] = [new Queue(driver), {} as Handle<"kernel">];
  const sequence = new GraphSequence(length, driver, queue);
  const last: number[] = [];
  function run(grids: number[]) {
    Object.assign(counts, { launched: 0, revised: 0, captured: 0 });
    ran = [];
    sequence.run(
      (step) => last.splice(step, 1, grids[step])[0] === grids[step],
      (step) => {
        if (grids[step] < 0) throw new Error("refused");
        if (grids[step] > 0) queue.launch(kernel, grids[step], new Uint8Array());
      },
    );
    return { ran, ...counts };
  }
  return { run, queue };
}

const grids = Array.from({ length: 40 }, (_, step) => step + 1);

test("only the launches that change are revised", () => {
  const { run } = sequenceOf(40);
  expect(run(grids)).toEqual({ ran: grids, launched: 0, revised: 0, captured: 3 });
  const next = grids.with(0, 77).with(12, 88).with(39, 99);
  expect(run(next)).toEqual({ ran: next, launched: 0, revised: 3, captured: 0 });
  expect(run(next)).toMatchObject({ ran: next, revised: 0 });
});

test("a graph is captured again when one of its grids becomes empty, or stops being so", () => {
  const { run } = sequenceOf(40);
  run(grids);
  expect(run(grids.with(20, 0).with(21, 5))).toMatchObject({ ran: grids.toSpliced(20, 2, 5), captured: 1 });
  expect(run(grids)).toMatchObject({ ran: grids, captured: 1 });
});

test("after a run that throws, no launch is taken for unchanged", () => {
  const { run } = sequenceOf(40);
  run(grids);
  expect(() => run(grids.with(1, -1).with(5, 50))).toThrow("refused");
  expect(run(grids.with(5, 50)).ran).toEqual(grids.with(5, 50));
});

test("on another stream the steps are launched one by one, and the graphs then catch up", () => {
  const { run, queue } = sequenceOf(40);
  run(grids);
  const next = grids.with(3, 60);
  queue.fork(queue.createStream(), () => expect(run(next)).toMatchObject({ ran: next, launched: 40 }));
  expect(run(next)).toMatchObject({ ran: next, launched: 0 });
});
