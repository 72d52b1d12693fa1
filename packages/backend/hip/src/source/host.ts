/** How an exported kernel is launched through HIP's runtime API. `native/src/hip/driver.cc` does the same from a module. */
import type { HostApi } from "@dialect/gpu-layout";
import { hipOptions } from "../compiler/hiprtc.ts";

export const hipHost: HostApi = {
  prefix: "hip",
  headers: ["hip/hip_runtime.h"],
  command: (target, fastMath) => ["hipcc", ...hipOptions({ fastMath }, target)].join(" "),
  prelude: {
    launch: `template <auto kernel> const char* launch(Shape shape, long long blocks, Stream stream, void** parameters) {
  const void* function = (const void*)kernel;
  if (shape.persistent) {
    int card = 0, each = 0, count = 0;
    TRY(reason_for(hipGetDevice(&card)));
    TRY(reason_for(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, shape.threads, shape.shared_bytes)));
    TRY(reason_for(hipDeviceGetAttribute(&count, hipDeviceAttributeMultiprocessorCount, card)));
    if (each == 0) return "this card cannot hold one block of the kernel";
    if (blocks > each * count) blocks = each * count;
  }
  // A dispatch counts its threads, not its blocks, in 32 bits.
  if (blocks > UINT32_MAX / shape.threads) return "the grid has too many blocks";
  return reason_for(hipLaunchKernel(function, dim3(blocks), dim3(shape.threads), parameters, shape.shared_bytes, stream));
}`,
  },
};
