import { expect, test } from "vitest";
import { parsePtxasLog } from "./ptxas-log.ts";

const ignored = "Potential Performance Loss: 'setmaxnreg' ignored; unable to determine register count at entry.";
const serialized = "Potential Performance Loss: wgmma.mma_async instructions are serialized in the function 'scan'";

// Abridged from NVRTC 13.0, with the figures changed so that no two are alike.
const log = `ptxas info    : (C7508) ${ignored}
ptxas info    : (C7517) warpgroup.wait is injected in around line 63 by compiler in function 'scan'
ptxas info    : (C7517) warpgroup.wait is injected in around line 74 by compiler in function 'scan'
ptxas info    : (C7511) ${serialized}
ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'scan_1' for 'sm_90a'
ptxas info    : Function properties for scan_1
ptxas         .     24 bytes stack frame, 20 bytes spill stores, 28 bytes spill loads
ptxas info    : Used 255 registers, used 1 barriers, 1032 bytes smem
ptxas info    : Compiling entry function 'scan' for 'sm_90a'
ptxas info    : Function properties for scan
ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 30 registers, used 0 barriers
`;

test("each kernel gets its own figures and warnings, and those that name no kernel", () => {
  const warnings = [ignored, "warpgroup.wait is injected by compiler in function 'scan'", serialized];
  expect(Object.fromEntries(parsePtxasLog(log))).toEqual({
    scan_1: { registers: 255, spillBytes: 20, stackBytes: 24, staticSharedBytes: 1032, warnings: [ignored] },
    scan: { registers: 30, spillBytes: 0, stackBytes: 0, staticSharedBytes: 0, warnings },
  });
});
