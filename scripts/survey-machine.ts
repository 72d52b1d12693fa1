/** Runs once before the tests, and says which of them will skip. CI has no GPU, but may skip nothing else. */

import { cpu } from "../packages/backend/cpu/src/device/device.ts";
import { openDriver, whyNoNvrtc } from "../packages/backend/cuda/src/device/libraries.ts";
import { whyNoHiprtc } from "../packages/backend/hip/src/compiler/hiprtc.ts";
import { nvcc } from "../test/ahead-of-time/nvcc.ts";
import { chromiumPath } from "../test/command/chromium.ts";
import { whyNoLlvm } from "../test/hip/llvm.ts";
import { hasNvdisasm } from "../test/machine-code/sass.ts";

export function setup(): void {
  const noCc = cpu.compiler.missing;
  if (noCc && process.env.CI === "true") throw new Error(`CI must run native code on the cpu, but ${noCc}`);
  if (noCc) console.warn(`Skipping the tests that need native code on the cpu: ${noCc}`);

  const noNvrtc = whyNoNvrtc();
  if (noNvrtc && process.env.CI === "true") throw new Error(`CI must compile for CUDA, but ${noNvrtc}`);
  const missing = noNvrtc ?? openDriver(0).missing;
  if (missing) console.warn(`Skipping the tests that need ${noNvrtc ? "NVRTC or " : ""}a GPU: ${missing}`);

  if (!nvcc && process.env.CI === "true") throw new Error("CI must compile exported kernels, but there is no nvcc");
  if (!nvcc) console.warn("Skipping the tests that need nvcc");

  if (!hasNvdisasm && process.env.CI === "true")
    throw new Error("CI must read Hopper's machine code, but there is no nvdisasm");
  if (!hasNvdisasm) console.warn("Skipping the tests that need nvdisasm");

  if (!chromiumPath && process.env.CI === "true") throw new Error("CI must open pages, but there is no Chromium");
  if (!chromiumPath) console.warn("Skipping the tests that need Chromium");

  const noHiprtc = whyNoHiprtc();
  if (noHiprtc && process.env.CI === "true") throw new Error(`CI must compile for HIP, but ${noHiprtc}`);
  if (noHiprtc) console.warn(`Skipping the tests that need hipRTC: ${noHiprtc}`);

  if (whyNoLlvm && process.env.CI === "true")
    throw new Error(`CI must compile for gfx950 and disassemble, but ${whyNoLlvm}`);
  if (whyNoLlvm) console.warn(`Skipping the tests that need LLVM 22: ${whyNoLlvm}`);
}
