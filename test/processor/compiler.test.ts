/** The cpu device with a C compiler that fails, is killed, or is not there. */
import { chmodSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CpuDevice, cpu } from "@backend/cpu";
import { f32, graphModel, kernel, T, Tensor } from "tilewright";
import { afterEach, beforeEach, expect, test, vi } from "vitest";

let folder: string;

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "tilewright-"));
  vi.stubEnv("TILEWRIGHT_CACHE", join(folder, "cache"));
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  rmSync(folder, { recursive: true });
});

function doubled(device) {
  const double = kernel("double", { x: T.input(f32, [3]), y: T.output(f32, [3]) }, ({ x, y }) => {
    for (const _ of T.grid([1])) y.set(x.load().mul(2));
  });
  return [...double({ x: Tensor.from(f32, [3], [1, 2, 3], device) }).y.toArray()];
}

async function negated(device) {
  using model = graphModel("negate", { x: { dtype: f32, shape: [2] } }, ({ x }) => ({ y: x.neg() }), { device });
  return [...(await model.run({ x: [1, 2] })).y.toArray()];
}

/** While the file that it gives exists, each compile leaves half an output, and then does `misdeed`. */
function unreliableCompiler(misdeed) {
  const [script, flag] = [join(folder, "unreliable-cc"), join(folder, "flag")];
  const compiling = `[ "$1" = -o ] && [ -e ${flag} ] && { echo half > "$2"; ${misdeed}; }`;
  writeFileSync(script, `#!/bin/sh\nall="$*"\nwhile [ $# -gt 0 ]; do ${compiling}; shift; done\nexec cc $all\n`);
  chmodSync(script, 0o755);
  writeFileSync(flag, "");
  vi.stubEnv("TILEWRIGHT_CC", script);
  return flag;
}

test.skipIf(!cpu.target.processor).each([
  ["fails", "echo no room >&2; exit 1", /the C compiler .*unreliable-cc failed:\nno room/],
  ["is killed", "kill -KILL $$", /the C compiler .*unreliable-cc was killed by SIGKILL/],
])("a compiler that %s is named, and the next try is right", async (_, misdeed, message) => {
  const [flag, device] = [unreliableCompiler(misdeed), new CpuDevice()];
  expect(() => doubled(device)).toThrow(message);
  await expect(negated(device)).rejects.toThrow(message);
  expect(existsSync(join(folder, "cache/binaries-1"))).toBe(false);
  rmSync(flag);
  expect(doubled(device)).toEqual([2, 4, 6]);
  expect(await negated(device)).toEqual([-1, -2]);
  expect(existsSync(join(folder, "cache/binaries-1"))).toBe(true);
});

test.each([
  ["no-such-cc", 1],
  ["none", 0],
])("with the compiler %s, kernels and models run as JavaScript, with %i warnings", async (command, count) => {
  vi.stubEnv("TILEWRIGHT_CC", command);
  const [device, warn] = [new CpuDevice(), vi.spyOn(process, "emitWarning").mockReturnValue()];
  expect(doubled(device)).toEqual([2, 4, 6]);
  expect(await negated(device)).toEqual([-1, -2]);
  expect(warn.mock.calls.map(([, { code }]) => code)).toEqual(Array(count).fill("TILEWRIGHT_NO_NATIVE_CPU"));
});
