/** Builds the stand-in for the HIP runtime, and reads what it has been asked. */
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { hiprtc } from "@backend/hip";
import { required } from "@core/runtime";
import { vi } from "vitest";
import { inProject, type Workspace } from "../command/workspace.ts";

export interface StandIn {
  readonly library: string;
  /** Makes a ROCm of the real hipRTC and the stand-in, which is found first. */
  install(): void;
  /** With each handle called by a letter, in the order in which they appear. Allocations are left out. */
  callsOf(work: () => unknown): Promise<string[]>;
}

export function standInFor(workspace: Workspace): StandIn {
  const [library, log] = ["rocm/lib64/libamdhip64.so.7", "calls"].map((name) => workspace.path(name));

  function install(): void {
    const real = dirname(required(hiprtc.open()).path());
    const headers = join(real, "../include");
    const checked = existsSync(join(headers, "hip/hip_runtime_api.h"));
    mkdirSync(dirname(library), { recursive: true });
    symlinkSync(real, workspace.path("rocm/lib"));
    execFileSync("cc", [
      ...["-shared", "-fPIC", inProject("test/hip/stand-in.c"), "-o", library],
      ...(checked ? ["-DHIP_HEADERS", "-D__HIP_PLATFORM_AMD__", "-I", headers] : []),
    ]);
    vi.stubEnv("ROCM_PATH", workspace.path("rocm"));
    // It runs no kernel.
    vi.stubEnv("TILEWRIGHT_SELF_TEST", "0");
    vi.stubEnv("STAND_IN_LOG", log);
    vi.stubEnv("STAND_IN_ARCH", "gfx942:sramecc+:xnack-");
  }

  async function callsOf(work: () => unknown): Promise<string[]> {
    writeFileSync(log, "");
    await work();
    const handles: string[] = [];
    const letter = (handle: string): string => {
      if (!handles.includes(handle)) handles.push(handle);
      return "ABCDEFGHIJKLMNOP"[handles.indexOf(handle)];
    };
    const text = readFileSync(log, "utf8").replace(
      /\b(stream|event|module|graph|instance)\d+/g,
      (handle, kind) => `${kind}${letter(handle)}`,
    );
    return text.split("\n").filter((line) => line !== "" && !line.startsWith("hipMalloc"));
  }

  return { library, install, callsOf };
}
