import { type block, emitSource, exportToPytorch, type Target, textOf } from "@dialect/gpu-layout";
import { cudaLanguage } from "../source/language.ts";
import { pythonDriver } from "../source/python-driver.ts";
import { binaryOf, compileGenerated } from "./nvrtc.ts";

/** A block program as a module for PyTorch. */
export const exportCudaToPytorch = (program: block.ProgramOp, target: Target): string =>
  exportToPytorch(program, target, {
    source: pythonDriver,
    build(lowered) {
      const lines = emitSource(lowered, cudaLanguage);
      const generated = {
        source: textOf(lines),
        origins: lines.map(({ origin }) => origin),
        fastMath: lowered.options?.fastMath,
      };
      return binaryOf(compileGenerated(generated, target.name), target.name);
    },
  });
