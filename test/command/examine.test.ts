/** The commands that run a kernel on its examples. */
import { describe, expect, test } from "vitest";
import { doubling, scaleModule, Workspace } from "./workspace.ts";

const workspace = new Workspace({
  "right.ts": scaleModule(doubling),
  "wrong.ts": scaleModule(doubling, "3"),
  "bare.ts": scaleModule(),
  "fast.ts": scaleModule(doubling.replace("{", "{ fastMath: true,")),
  "tuned.ts": `import { tunable } from "tilewright";
    import { scale } from "./right.ts";
    export const tuned = tunable(scale, { size: [0, 32, 128] });`,
  "racy.ts": `import { f32, kernel, T } from "tilewright";
    export const racy = kernel("racy", { y: T.output(f32, [32]) }, ({ y }) => {
      for (const [at] of T.grid([2])) y.set(at.to(f32));
    });`,
});

describe("verify", () => {
  test.each(["cpu", "sim:sm_80", "sim:sm_90a"])("passes the matrix product on %s", (device) => {
    const stdout = expect.stringMatching(/^(PASS matmul .*\n)+\d+ passed, 0 failed\n$/);
    expect(workspace.run(`verify MATMUL --device ${device}`)).toEqual({ status: 0, stdout, stderr: "" });
  });

  test("gives each case a line, and goes on after one that fails", () => {
    const { status, stdout } = workspace.run("verify wrong.ts absent.ts bare.ts right.ts --dim N=7 --device cpu");
    expect(status).toBe(1);
    expect(stdout.split("\n")).toEqual([
      expect.stringMatching(/^FAIL scale N=7 on cpu: y\[0\] is .*, not .*, and 6 more are wrong$/),
      "REFUSED absent.ts: absent.ts: no such file",
      "PASS scale N=7 on cpu: largest error 0",
      "PASS scale N=7 on cpu: largest error 0",
      "2 passed, 2 failed",
      "",
    ]);
    expect(workspace.run("verify bare.ts --dim N=7 --device reference").stdout).toContain("scale has no reference");
  });

  test.each(["fast.ts", "right.ts --fast-math"])("prints the drift of %s", (operands) => {
    expect(workspace.run(`verify ${operands}`).stdout).toMatch(/with fast math, .*drift \S+ absolute, \S+ relative/);
  });

  test("says in one line why it runs on the cpu", () => {
    const { status, stderr } = workspace.run("verify right.ts", {
      TILEWRIGHT_ADDON: "absent.node",
      TILEWRIGHT_CC: "none",
    });
    expect([status, stderr]).toEqual([0, expect.stringMatching(/^note: running on the cpu, since .*\n$/)]);
  });
});

describe("check", () => {
  test("finds nothing in a sound kernel", () => {
    const { status, stdout } = workspace.run("check right.ts --target sm_90a");
    expect([status, stdout.match(/no findings/g)?.length]).toEqual([0, 2]);
  });

  test("finds two blocks that write one element, at the user's line", () => {
    const { status, stdout } = workspace.run("check racy.ts --target sm_80");
    expect([status, stdout]).toEqual([1, expect.stringMatching(/race: .*\n {2}--> racy\.ts:3:/)]);
  });
});

test("bench prints the time and the rates", () => {
  expect(workspace.run("bench MATMUL --dim K=8 --runs 2 --device cpu").stdout).toMatch(
    /^matmul M=128 N=256 K=8 on cpu: .* in 2 runs\), \S+ TFLOP\/s, \S+ GB\/s\n$/,
  );
});

describe("tune", () => {
  test("lists the trials, and a later process finds the best", () => {
    const first = workspace.run("tune tuned.ts --dim N=200 --device cpu");
    const lines = first.stdout.trimEnd().split("\n");
    expect(lines).toEqual([
      expect.stringMatching(/s {2}size=(32|128)$/),
      expect.stringMatching(/s {2}size=(32|128)$/),
      expect.stringMatching(/refused {2}size=0: /),
      expect.stringMatching(/^best for tuned N=200 on cpu: size=(32|128), /),
    ]);
    expect(first.stderr).toMatch(/compiling .*\/3[\s\S]*timing .*\/2/);
    expect(workspace.run("tune tuned.ts --dim N=200 --device cpu").stdout).toBe(`${lines[3]}\n`);
    expect(workspace.run("bench tuned.ts --dim N=200 --device cpu").status).toBe(0);
  });

  test("refuses a file with no space", () => {
    expect(workspace.run("tune right.ts")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("nothing to tune"),
    });
  });
});
