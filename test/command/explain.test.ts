/** The pages of `tilewright explain`, as a browser shows them. */
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { f32 } from "tilewright";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import * as onnx from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { chromiumPath } from "./chromium.ts";
import { inProject, matmulFile, Workspace } from "./workspace.ts";

const markup = "</script><img/src=x/onerror=alert(1)><!--";

const workspace = new Workspace({
  "<b>.ts": `import { f32, kernel, T } from "tilewright"; // ${markup}
    export const odd = kernel("odd", { y: T.output(f32, [128]) }, ({ y }) => {
      for (const _ of T.grid([1])) y.set(T.iota([128]).to(f32));
    });`,
  "odd.onnx": onnx.model({
    nodes: [onnx.node(`${markup}y = Exp ${markup}`)],
    inputs: [onnx.input(markup, f32, [4])],
    outputs: [`${markup}y`],
  }),
  "chain.onnx": onnx.model({
    nodes: Array.from({ length: 14 }, (_, at) => onnx.node(`x${at + 1} = MatMul x${at} w${at}`)),
    inputs: [
      onnx.input("x0", f32, [16, 16]),
      ...Array.from({ length: 14 }, (_, at) => onnx.input(`w${at}`, f32, [16, 16])),
    ],
    outputs: ["x14"],
  }),
  "classifier.onnx": readFileSync(inProject("examples/classifier.onnx")),
});

test("a page that cannot be written is refused in one line", () => {
  const { status, stderr } = workspace.run("explain odd.onnx --output absent/page.html");
  expect([status, stderr]).toEqual([1, expect.stringMatching(/error: .*absent\/page.html.*\n$/)]);
});

test("the page never takes the source's place", () => {
  expect(workspace.run("explain odd.onnx --output odd.onnx").stderr).toContain("must end in .html");
});

describe.skipIf(!chromiumPath)("in Chromium", () => {
  const state = { browser: undefined, page: undefined, troubles: [] };
  beforeAll(async () => {
    state.browser = await chromium.launch({ executablePath: chromiumPath, args: ["--disable-gpu", "--disable-quic"] });
  }, 240_000);
  afterAll(() => state.browser.close(), 240_000);
  afterEach(() => expect(state.troubles.splice(0)).toEqual([]));

  const written = new Map();

  /** Any error, and any request but that for the page, is a trouble. */
  async function open(line, hash = "") {
    if (!written.has(line)) written.set(line, workspace.run(`explain ${line}`).stdout.trim());
    const address = pathToFileURL(workspace.path(written.get(line))).href;
    const page = await state.browser.newPage({ viewport: { width: 1440, height: 860 } });
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (error) => state.troubles.push(error));
    page.on("console", (message) => state.troubles.push(message.text()));
    page.on("request", (request) => request.url().startsWith(address) || state.troubles.push(request.url()));
    await page.goto(address + hash);
    await page.waitForSelector("main");
    state.page = page;
    return page;
  }

  const texts = (selector) => state.page.locator(selector).allTextContents();
  const text = async (selector) => (await texts(selector)).join("\n");
  async function follow(name) {
    await state.page.getByRole("link", { name, exact: true }).click();
    await state.page.locator("[aria-current]").getByText(name, { exact: true }).waitFor();
  }

  const matmul = "MATMUL#matmul --target sm_90a";

  test("a line of the source leads to its ops at each stage, and to its code", async () => {
    const page = await open(matmul, "#view=stages");
    expect(written.get(matmul)).toBe("matmul.html");
    await page.locator(".source .line", { hasText: "T.gemm(" }).click();
    expect(await text(".view .chosen")).toMatch(/wgmma/);
    expect(await text(".view .chosen")).not.toMatch(/tma_load/);
    const { y } = await page.locator(".view .chosen").first().boundingBox();
    expect(y > 0 && y < 860).toBe(true);
    const expected = { tile: "tile.gemm", layout: '"wgmma"', schedule: "schedule.start_dot", thread: "cuda.wgmma" };
    for (const [stage, op] of Object.entries(expected)) {
      await follow(stage);
      expect(await text(".view .chosen")).toContain(op);
    }
  });

  test("the code is what compile prints, and leads back to the source", async () => {
    const page = await open(matmul, "#view=stages");
    const lines = (await texts(".view .line")).map((line, at) => line.slice(`${at + 1}`.length));
    expect(`${lines.join("\n")}\n`).toBe(workspace.run(`compile ${matmul} --emit source`).stdout);
    await page.locator(".view .line[data-at]", { hasText: "tma_store" }).first().click();
    const source = readFileSync(matmulFile, "utf8").split("\n");
    const number = source.findIndex((line) => line.includes("T.copy(sum")) + 1;
    expect(await texts(".source .chosen")).toEqual([`${number}${source[number - 1]}`]);
  });

  // PTX ISA, "Register Fragments" of wgmma's accumulator: a warp has 16 rows, and lane 4r + c has columns 2c and 2c + 1 of row r.
  test("a layout in the IR opens its picture, which says who holds an element", async () => {
    const page = await open(matmul, "#view=stages&stage=layout");
    await page.locator(".view .line", { hasText: "block.dot" }).locator("a.layout").click();
    const picture = page.locator(".picture", { hasText: "product" });
    const { width, height } = await picture.locator("canvas").boundingBox();
    await picture.locator("canvas").hover({ position: { x: (5.1 / 256) * width, y: (19.1 / 128) * height } });
    expect(await picture.locator(".readout").textContent()).toBe("[19, 5]: warp 1, lane 14, register 1");
  });

  const focused = (selector = "") => text(`${selector}:focus`);
  async function press(...keys) {
    for (const key of keys) await state.page.keyboard.press(key);
  }

  test("the keyboard changes tabs, keeps its place, and follows a line of the code back to the source", async () => {
    const page = await open(matmul);
    await page.getByRole("link", { name: "report" }).focus();
    await press("Tab", "Enter");
    await page.waitForSelector(".view .line");
    expect(await focused("a")).toBe("stages");
    await page.getByRole("link", { name: "source" }).focus();
    await press("Tab");
    const first = await focused(".view .line");
    await press("ArrowDown");
    expect([first, ""]).not.toContain(await focused(".view .line"));
    while (!(await focused()).includes("tma_load")) await press("ArrowDown");
    await press("ArrowLeft");
    expect(await focused(".source .chosen")).toContain("left = T.shared");
  });

  test("the keyboard picks a layout's element, and zoom follows it to the far corner", async () => {
    const page = await open(matmul, "#view=layouts");
    const picture = page.locator(".picture", { hasText: "product" });
    const readout = () => picture.locator(".readout").textContent();
    await picture.locator("canvas").focus();
    await press("PageDown", "PageDown", ...Array(3).fill("ArrowDown"), ...Array(5).fill("ArrowRight"));
    expect(await readout()).toBe("[19, 5]: warp 1, lane 14, register 1");
    await press("Enter", "End", ...Array(16).fill("PageDown"));
    expect(await readout()).toBe("[127, 255]: warp 7, lane 31, register 127");
    await picture.locator("canvas").hover({ position: { x: 704 - 30, y: 320 - 30 } });
    expect(await readout()).toMatch(/^\[126, 254\]/);
  });

  test("a copy in a pipelined loop lights its buffer and its channel", async () => {
    const page = await open(matmul, "#view=shared memory");
    await page.locator(".source .line", { hasText: "left = T.shared" }).click();
    expect(await text("tr.chosen")).toContain("a_shared");
    await follow("pipeline");
    expect(await text(".channel.chosen")).toContain("a_shared");
  });

  test("a launch that shares a kernel shows its own arrays, says so, and is chosen again on the way back", async () => {
    const page = await open("chain.onnx");
    await page.setViewportSize({ width: 1000, height: 860 });
    await page.waitForFunction(() => document.querySelector(".extent > span[hidden]"));
    const labels = await page
      .locator(".extent > span:not([hidden])")
      .evaluateAll((spans) => spans.map((span) => span.offsetWidth <= span.parentElement.clientWidth));
    expect(labels).toEqual(Array(13).fill(true));
    await page.locator(".launch[data-at]").nth(11).click();
    await page.getByText("open its kernel").click();
    await page.getByText("the fused operations of launch 12").waitFor();
    expect(await text(".source")).toMatch(/share its kernel, each with its own arrays:.* 5 .*%w11\b/s);
    await page.locator(".source .line[data-at]:not(.unused)").first().click();
    await page.goBack();
    await page.waitForSelector(".launch.chosen");
    expect(await texts(".launch.chosen .order")).toEqual(["12"]);
  });

  test("the report, the shared memory and the pipeline agree with each other", async () => {
    await open(matmul);
    expect(await text(".figures")).toMatch(/threads384/);
    expect(await text(".remarks small")).toMatch(/^matmul.ts:\d+$/m);
    const [, stages] = /the pipeline has (\d) stages/.exec(await text(".remarks"));
    await follow("shared memory");
    expect(await text("table")).toContain(`a_shared${stages} × f16[128, 64]`);
    await follow("pipeline");
    expect(await text(".channel")).toContain(`${stages} stages of 48 KiB`);
    expect(await texts(".role h3")).toEqual([
      expect.stringMatching(/^copy 1 warp/),
      expect.stringMatching(/^compute 8 warps/),
    ]);
    expect(await text(".role .step")).toMatch(/copy a → a_shared.*wait for .*start wgmma.*free the slot.*store to c/s);
  });

  test("a model shows its launches, why each ends, its arena and its times, and opens their kernels", async () => {
    const page = await open("classifier.onnx --dim batch=2 --device cpu");
    const report = JSON.parse(workspace.run("compile classifier.onnx --dim batch=2 --target sm_90a --json").stdout);
    const rows = await texts(".launch[data-at]");
    expect(rows).toHaveLength(report.kernels.length);
    expect(rows.filter((row) => !/\d (ms|µs)$/.test(row))).toEqual([]);
    expect(await texts(".above-floor")).toContainEqual(expect.stringMatching(/convolution.*( (ms|µs).*){3}/s));
    expect(rows.at(-1)).toMatch(/exp.*it is an output of the model/);
    await page.locator(".launch", { hasText: "convolution" }).click();
    expect(await text(".view")).toMatch(
      /f32\[2, 16, 16, 16\]not fused further: its reader reduces.*graph.convolution/s,
    );
    expect(await page.locator(".extent.chosen").getAttribute("title")).toContain("f32[2, 16, 16, 16], 32 KiB");
    await page.getByText("open its kernel").click();
    await follow("stages");
    expect(await text(".view")).toContain("__global__");
    await page.getByText("← classifier.onnx").click();
    await page.locator(".launch.chosen", { hasText: "convolution" }).waitFor();
  });

  test.each([
    ["<b>.ts --target gfx942", ".source"],
    ["odd.onnx", ".inputs"],
  ])("the names and the text of %s stay text", async (line, where) => {
    const page = await open(line);
    expect(await text(where)).toContain(markup);
    expect([await text("h1"), await page.locator("img").count()]).toEqual([line.split(" ")[0], 0]);
  });
});
