/** Which card and which NVRTC are chosen, against stand-ins for the driver and the compiler. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { whyNoNvrtc } from "@backend/cuda";
import { beforeAll, describe, expect, test } from "vitest";
import { inProject, Workspace } from "../command/workspace.ts";

const workspace = new Workspace();

function build(library, source, ...flags) {
  workspace.write(library, "");
  execFileSync("cc", ["-shared", "-fPIC", inProject(`test/cuda/${source}`), "-o", workspace.path(library), ...flags]);
}

function machine({ cards = "90", driver = 13000, toolkit = "both", onPath = "none", current = 0 }) {
  workspace.write("calls", "");
  return {
    LD_LIBRARY_PATH: `${workspace.path("driver")}:${workspace.path(`${onPath}/lib`)}`,
    CUDA_HOME: workspace.path(toolkit),
    ROCM_PATH: workspace.path("none"),
    STAND_IN_LOG: workspace.path("calls"),
    STAND_IN_CARDS: cards,
    STAND_IN_VERSION: `${driver}`,
    STAND_IN_CURRENT: `${current}`,
  };
}

function run(script, settings = {}) {
  const library = JSON.stringify(inProject("packages/tilewright/dist/index.mjs"));
  workspace.write("main.mjs", `import { device, loadModel, Tensor, u8 } from ${library};\n${script}`);
  const outcome = workspace.run("main.mjs", machine(settings), process.execPath);
  return { ...outcome, calls: readFileSync(workspace.path("calls"), "utf8").trim().split("\n") };
}

describe.skipIf(whyNoNvrtc())("with stand-ins for the driver and NVRTC", () => {
  beforeAll(() => {
    build("driver/libcuda.so.1", "stand-in.c");
    for (const major of [12, 13])
      for (const toolkit of ["both", `only-${major}`])
        build(`${toolkit}/lib/libnvrtc.so.${major}`, "stand-in-nvrtc.c", `-DMAJOR=${major}`);
  });

  test.each([
    [{ cards: "" }, "the NVIDIA driver finds no GPU"],
    [{ cards: "70" }, "Stand-in 0 is an sm_70, and the NVIDIA targets are sm_75"],
    [{ cards: "-90" }, "CUDA_ERROR_DEVICE_UNAVAILABLE"],
    [{ toolkit: "none" }, "NVRTC was not found"],
  ])("auto says once why it is the cpu: %j", (settings, reason) => {
    const load = `await loadModel(${JSON.stringify(inProject("examples/classifier.onnx"))});`;
    for (const script of [`${load} ${load}`, `device(); device("auto"); ${load}`]) {
      const { status, stderr } = run(script, settings);
      expect(status).toBe(0);
      expect(stderr.match(/Warning: running on the cpu, since .*/g)).toEqual([expect.stringContaining(reason)]);
    }
  });

  test("the cpu, when it is asked for, comes with no warning", () => {
    expect(run(`device("cpu")`, { cards: "" })).toMatchObject({ status: 0, stderr: "" });
  });

  test("auto passes over a card that is too old and one that is busy, and makes no context on them", () => {
    expect(run("console.log(device().name, device().target.name)", { cards: "70 -90 90 90" })).toEqual({
      status: 0,
      stdout: "cuda:2 sm_90a\n",
      stderr: "",
      calls: ["context 2", "current 0"],
    });
  });

  test("cuda:N is that card, and cuda:0 is cuda", () => {
    const script = `console.log(device("cuda:1").target.name, device("cuda:0") === device("cuda")); device("cuda:2");`;
    expect(run(script, { cards: "90 90" })).toMatchObject({
      stdout: "sm_90a true\n",
      stderr: expect.stringContaining("there is no GPU 2: the NVIDIA driver finds 2"),
    });
  });

  test("a card that fails its self-test gets the plainest kernels, with a warning, and is tested only once", () => {
    const [first, second] = [0, 1].map(() => run("console.log(device().target.name)", { cards: "120" }));
    for (const { status, stdout, stderr } of [first, second]) {
      expect([status, stdout]).toEqual([0, "sm_120-plain\n"]);
      expect(stderr).toMatch(/Stand-in 0 has failed its self-test.*\nas sm_120a, .*\nas sm_120, .*\nPlease report/);
    }
    const contexts = ({ calls }) => calls.filter((call) => call === "context 0").length;
    expect([first, second].map(contexts)).toEqual([3, 1]);
  });

  test("a card that is newer than we know gets PTX, and says so", () => {
    const { stdout, stderr } = run("console.log(device().target.name)", { cards: "130" });
    expect(stdout).toMatch(/^compute_120/);
    expect(stderr).toContain("Stand-in 0 is an sm_130, which is new to Tilewright, so it runs PTX for compute_120");
  });

  test.each([0, 1, 77])("each card works in its own context, and the thread keeps the context %d", (current) => {
    const script = `for (const name of ["cuda:1", "cuda"]) Tensor.zeros(u8, [4], device(name)).device.synchronize();
      try { device("cuda").freeBytes } catch { console.log("a call failed") }`;
    expect(run(script, { cards: "90 90", current })).toMatchObject({
      stdout: "a call failed\n",
      calls: ["context 1", "memory 1", "context 0", "memory 0", `current ${current}`],
    });
  });

  test.each([
    [{ driver: 13000 }, "13.9"],
    [{ driver: 12040 }, "12.9"],
    [{ driver: 13000, toolkit: "only-12", onPath: "only-13" }, "12.9"],
    [{ driver: 12040, toolkit: "only-13", onPath: "only-12" }, "12.9"],
  ])("the newest NVRTC that the driver can load is chosen: %j", (settings, version) => {
    const { stdout } = workspace.run("doctor", machine(settings));
    expect(stdout).toContain(`ready: NVRTC ${version}`);
    expect(stdout).toMatch(/^auto +cuda$/m);
  });

  test("an NVRTC that is too new for the driver still compiles for other machines", () => {
    const { stdout } = workspace.run("doctor", machine({ driver: 11080, toolkit: "only-13" }));
    expect(stdout).toContain("ready: NVRTC 13.9");
    expect(stdout).toContain("missing: the NVIDIA driver is for CUDA 11, and cannot load what NVRTC 13.9 makes");
    expect(stdout).toMatch(/^auto +cpu$/m);
  });
});
