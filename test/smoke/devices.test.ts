/** A sample of the slow tests, from a kernel's or a graph's source to its values, on the cpu and in each vendor's simulator. */
import { compareWithReference, exampleArguments } from "@frontend/tracer";
import { device } from "tilewright";
import { describe, expect, test } from "vitest";
import { caseLists } from "../cases/index.ts";
import { examples } from "../examples.ts";
import { graphCases } from "../graphs/cases.ts";

const firstOfEachList = Object.entries(caseLists).map(([list, [first]]) => ({ list, ...first }));
const everyTenthGraph = graphCases.filter((_, at) => at % 10 === 0);
const someExamples = examples.filter(({ name }) => ["matmul", "pointerMatmul", "softmax"].includes(name));

describe.each(["cpu", "reference", "sim:sm_80", "sim:sm_90a", "sim:gfx942"])("on %s", (name) => {
  test.each(someExamples)("the example $name agrees with its reference", ({ example, examples: [sizes] }) => {
    const comparisons = compareWithReference(example, exampleArguments(example, sizes, device(name)), device(name));
    expect(new Set(Object.values(comparisons).map(({ mismatches }) => mismatches))).toEqual(new Set([0]));
  });

  test.each(firstOfEachList)("$list: $name", ({ run }) => run(device(name)));

  test.each(everyTenthGraph)("graphs: $name", ({ run }) => run(device(name)));
});
