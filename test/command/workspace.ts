/** A user's folder, outside the checkout, in which the built command runs. `npm run setup` builds it. */
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll } from "vitest";

export const inProject = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const matmulFile: string = inProject("examples/matmul.ts");

export interface Outcome {
  readonly status: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export class Workspace {
  readonly #folder = mkdtempSync(join(tmpdir(), "tilewright-"));

  constructor(files: Readonly<Record<string, string | Uint8Array>> = {}) {
    afterAll(() => rmSync(this.#folder, { recursive: true }));
    for (const [name, text] of Object.entries(files)) this.write(name, text);
  }

  path(name: string): string {
    return join(this.#folder, name);
  }

  write(name: string, contents: string | Uint8Array): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), contents);
  }

  /** `line` is split at its spaces, and `MATMUL` in it stands for the example's path. */
  run(
    line: string,
    env: NodeJS.ProcessEnv = {},
    command = inProject("node_modules/.bin/tilewright"),
    input = "",
  ): Outcome {
    const args = (line.match(/\S+/g) ?? []).map((word) => word.replace("MATMUL", matmulFile));
    const options = { cwd: this.#folder, env: { ...process.env, TILEWRIGHT_CACHE: this.path("cache"), ...env } };
    const { status, stdout, stderr } = spawnSync(command, args, { ...options, input, encoding: "utf8" });
    return { status, stdout, stderr };
  }

  /** Gives `line` to a shell that has the commands on its path. */
  shell(line: string): Outcome {
    return this.run("", { PATH: `${inProject("node_modules/.bin")}:${process.env.PATH}` }, "sh", line);
  }
}

/** A module whose kernel `scale` gives y = factor · x, with `options` as its options. */
export const scaleModule = (options = "{}", factor = "2"): string => `\
import { f32, kernel, T } from "tilewright";

export const scale = ({ size = 64 } = {}) =>
  kernel("scale", { x: T.input(f32, ["N"]), y: T.output(f32, ["N"]) }, ({ x, y }, { N }) => {
    for (const [at] of T.grid([N.ceilDiv(size)])) y.tile([at], [size]).set(x.tile([at], [size]).mul(${factor}));
  }, ${options});
`;

export const doubling =
  "{ examples: [{ N: 5 }, { N: 130 }], reference: ({ x }) => ({ y: x.values.map((v) => 2 * v) }) }";
