/** The entry of the thread on which models are compiled for cards. It is bundled beside the library. */
import { type MessagePort, parentPort } from "node:worker_threads";
import type { WrittenPlan } from "@dialect/gpu-layout";
import { CompilerService, serve } from "@frontend/graph";
import { graphKernels } from "@library/kernels";
import { backendFor } from "./backends.ts";

const service = new CompilerService((card) => {
  const backend = backendFor(card.target.name);
  const target = { ...backend.target(card.target.name), ...card.target };
  return {
    ...card,
    target,
    async load(program, variant) {
      const generated = backend.generate(program, variant, target);
      const { run: _, ...plan } = generated.plan as typeof generated.plan & WrittenPlan;
      return { ...(await backend.buildAsync(generated, target)), plan };
    },
  };
}, graphKernels);

serve(parentPort as MessagePort, service);
