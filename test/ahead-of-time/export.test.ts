/** Exported kernels, compiled by the vendors' own compilers, and called from C++ against a stand-in for their runtimes. */
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { inProject, scaleModule, Workspace } from "../command/workspace.ts";
import { whyNoLlvm } from "../hip/llvm.ts";
import { nvcc } from "./nvcc.ts";

const workspace = new Workspace({
  "total.ts": `import { f32, kernel, T } from "tilewright";

const parameters = {
  x: T.input(f32, ["N"]),
  stream: T.scalar(f32),
  parts: T.scratch(f32, ["N"]),
  "total */": T.output(f32, [1], { zeroed: true }),
};

export const total = kernel("sum of-parts", parameters, ({ x, stream, parts, "total */": total }, { N }) => {
  T.require(N.ne(13), 'not "13" \\\\ é\\n');
  const factor = stream.sqrt().maximum(1.5);
  for (const [at] of T.grid([N.ceilDiv(512)])) parts.tile([at], [512]).set(x.tile([at], [512]).mul(factor));
  for (const [at] of T.grid([N.ceilDiv(256)], { persistent: true }))
    T.atomicAdd(total.tile([0], [1]), parts.tile([at], [256]).sum(0));
});`,
  "paired.ts": `import { f16, f32, kernel, T } from "tilewright";

const parameters = { a: T.input(f16, ["M", 64]), b: T.input(f16, [64, "N"]), c: T.output(f16, ["M", "N"]) };

export const paired = kernel("paired", parameters, ({ a, b, c }, { M, N }) => {
  for (const [m, n] of T.grid([M.ceilDiv(128), N.ceilDiv(64)], { cluster: 2, persistent: true })) {
    const sum = T.fragment(f32, [128, 64], 0);
    for (const k of T.pipelined(1))
      sum.set(T.gemm(T.shared(a.tile([m, k], [128, 64])), T.shared(b.tile([k, n], [64, 64])), { add: sum }));
    T.copy(sum, c.tile([m, n], [128, 64]));
  }
}, { earlyLaunch: true });`,
  "scale.ts": scaleModule(),
  "prints.ts": scaleModule().replace("for (const [at] of T.grid([N.ceilDiv(size)]))", '$& T.print("at", at),'),
  "half.ts": scaleModule("{}", "by")
    .replace("f32,", "f16, f32,")
    .replace("{ x:", "{ by: T.scalar(f16), x:")
    .replace("{ x, y }", "{ by, x, y }"),
});

const inTests = (path: string): string => inProject(`test/ahead-of-time/${path}`);
const execute = (program: string, args: readonly string[]): string =>
  execFileSync(program, args, { cwd: workspace.path(""), encoding: "utf8" });

/** ROCm's own header, where there is one. */
const hipHeaders = [join(process.env.ROCM_PATH ?? "", "include"), inTests("include")].find((folder) =>
  existsSync(join(folder, "hip/hip_runtime.h")),
);

const vendors = {
  sm_90a: {
    file: "kernel.cu",
    compile: [`${nvcc}`, "-std=c++17", "-gencode", "arch=compute_90a,code=sm_90a", "-Werror", "all-warnings"],
    passes: [[]],
    standIn: [`${nvcc}`, "-std=c++17", "-DCUDA"],
  },
  gfx942: {
    file: "kernel.hip",
    compile: [
      "clang-22",
      "-std=c++17",
      "-O3",
      "--offload-arch=gfx942",
      "-nogpuinc",
      "-nogpulib",
      `-I${hipHeaders}`,
      "-Werror",
    ],
    // Joining the two sides takes one more of clang's tools. The host's is the one that is linked.
    passes: [["--offload-device-only", "--no-gpu-bundle-output"], ["--offload-host-only"]],
    standIn: ["c++", "-std=c++17", "-D__HIP_PLATFORM_AMD__", `-I${hipHeaders}`],
  },
};

/** What each call queues, and then what it returns. `prelude` declares the launcher, and defines `show`. */
function callsOf(module: string, target: keyof typeof vendors, prelude: string, calls: readonly string[]): string[][] {
  const { file, compile, passes, standIn } = vendors[target];
  expect(workspace.run(`compile ${module} --target ${target} --output ${file}`).status).toBe(0);
  const statements = calls.map(
    (call) => `{ const char* reason = ${call}; printf("%s\\n\\n", reason ? reason : "done"); }`,
  );
  workspace.write(
    "main.cc",
    `#include <cstdio>\n#include <cstring>\n${prelude}\nint main() { ${statements.join("\n")} }`,
  );
  for (const pass of passes) execute(compile[0], [...compile.slice(1), ...pass, "-c", file, "-o", "kernel.o"]);
  execute(standIn[0], [...standIn.slice(1), "-c", inTests("runtime.cc"), "-o", "runtime.o"]);
  // The compiler's stubs for <<<…>>> are never called, so what they name is left undefined.
  execute("c++", ["main.cc", "kernel.o", "runtime.o", "-no-pie", "-Wl,--unresolved-symbols=ignore-all", "-o", "main"]);
  return execute("./main", [])
    .trimEnd()
    .split(/\n\n+/)
    .map((text) => text.split("\n"));
}

describe.each([
  { target: "sm_90a", threads: 128, missing: !nvcc },
  { target: "gfx942", threads: 256, missing: Boolean(whyNoLlvm) },
] as const)("on $target", ({ target, threads, missing }) => {
  test.skipIf(missing)("a launcher checks its arguments, picks a variant, and queues each launch", () => {
    // Addresses are only numbers here. The first kernel's parameters are x, parts, and then scalars.
    const prelude = `extern "C" const char* launch_sum_of_parts(size_t x, float scalar, size_t total, long long N, size_t stream);
      void show(const char* kernel, void** parameters) {
        if (strstr(kernel, "_0")) printf(" with %zu %zu %g", *(size_t*)parameters[0], *(size_t*)parameters[1], *(float*)parameters[2]);
      }`;
    const calls = ["1024, 9, 512, 2048", "1028, 1, 512, 4", "1024, 9, 512, 5", "0, 9, 512, 0", "1024, 9, 512, 13"];
    const refused = ["1024, 9, 512, -1", "1026, 9, 512, 4", "1024, 9, 0, 0", "1024, 9, 512, 1 << 29"];
    const touching = ["1024, 9, 1024, 4", "1024, 9, 1036, 4"];
    const queued = (variant: string, bytes: number, grids: readonly number[], values: string): string[] => [
      `allocate ${bytes}`,
      "fill 4 bytes at 512 with 0",
      `launch sum_of_parts_${variant}_kernel_0 ${grids[0]}x${threads} on 7 with ${values}`,
      `launch sum_of_parts_${variant}_kernel_1 ${grids[1]}x${threads} on 7`,
      ...["free 9216", "done"],
    ];
    expect(
      callsOf(
        "total.ts",
        target,
        prelude,
        [...calls, ...refused, ...touching].map((args) => `launch_sum_of_parts(${args}, 7)`),
      ),
    ).toEqual([
      queued("aligned", 8192, [4, 6], "1024 9216 3"),
      queued("general", 16, [1, 1], "1028 9216 1.5"),
      queued("general", 20, [1, 1], "1024 9216 3"),
      ["fill 4 bytes at 512 with 0", "done"],
      ['not "13" \\ é'],
      ["N is not a size from 0 to 2147483647"],
      ["x is null, or not aligned to its elements"],
      ["total */ is null, or not aligned to its elements"],
      ["out of memory"],
      ...touching.map(() => ["total */ is written, but it shares memory with x"]),
    ]);
  });
});

test.skipIf(!nvcc)("on Hopper it describes tensors to the copy engine, and launches whole clusters", () => {
  const prelude = `extern "C" const char* launch_paired(size_t a, size_t b, size_t c, long long M, long long N, size_t stream);
    void show(const char*, void**) {}`;
  const [calls] = callsOf("paired.ts", "sm_90a", prelude, ["launch_paired(1024, 1 << 20, 1 << 21, 1000, 72, 7)"]);
  expect(calls.slice(0, 2)).toEqual([
    "map 1024: 1000 by 64, rows of 128 bytes, box 64 by 64",
    expect.stringMatching(/^map 1048576: 64 by 72, rows of 144 bytes, box \d+ by 64$/),
  ]);
  expect(calls.slice(-2)).toEqual([
    expect.stringMatching(/^in clusters of 2: early: launch paired_aligned_kernel 4x/),
    "done",
  ]);
});

test.each([
  ["scale.ts --target sm_80 --output scale.hip", "a kernel for sm_80 is written to a .cu or .py file"],
  ["scale.ts --target sm_80 --output absent/scale.cu", "no such file or directory"],
  ["prints.ts --target sm_80 --output prints.cu", "scale prints or asserts"],
  ["half.ts --target sm_80 --output half.cu", "this kernel has a scalar of f16 outside its grids"],
])("compile %s is refused", (operands, cause) => {
  expect(workspace.run(`compile ${operands}`)).toEqual({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining(cause),
  });
});
