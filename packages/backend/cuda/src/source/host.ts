/** How an exported kernel is launched through CUDA's runtime API. `native/src/cuda/driver.cc` does the same through the driver's. */
import type { HostApi } from "@dialect/gpu-layout";

export const cudaHost: HostApi = {
  prefix: "cuda",
  headers: ["cuda.h", "cuda_runtime.h"],
  command: (target, fastMath) =>
    `nvcc -std=c++17 -gencode arch=${target.replace("sm", "compute")},code=${target} ${fastMath ? "--use_fast_math" : "--fmad=false"}`,
  prelude: {
    launch: `template <auto kernel> const char* launch(Shape shape, long long blocks, Stream stream, void** parameters) {
  const void* function = (const void*)kernel;
  cudaLaunchAttribute attributes[2];
  cudaLaunchConfig_t config = {dim3(shape.cluster), dim3(shape.threads), shape.shared_bytes, stream, attributes, 0};
  if (shape.cluster > 1) {
    attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
    attributes[config.numAttrs++].val.clusterDim = {shape.cluster, 1, 1};
  }
  // Asked once for each card in a row that a thread uses.
  thread_local int known_card = -1, resident = 0;
  int card = 0;
  TRY(reason_for(cudaGetDevice(&card)));
  if (card != known_card) {
    int each = shape.cluster, count = 0;
    TRY(reason_for(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, shape.shared_bytes)));
    if (shape.cluster > 1) {
      TRY(reason_for(cudaOccupancyMaxActiveClusters(&count, function, &config)));
    } else {
      TRY(reason_for(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, shape.threads, shape.shared_bytes)));
      TRY(reason_for(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, card)));
    }
    resident = each * count;
    known_card = card;
  }
  if (resident == 0) return "this card cannot hold one block of the kernel";
  if (shape.persistent && blocks > resident) blocks = resident;
  if (blocks > INT32_MAX) return "the grid has too many blocks";
  if (shape.early) {
    attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  config.gridDim = dim3(blocks);
  return reason_for(cudaLaunchKernelExC(&config, function, parameters));
}`,
    Descriptor: "using Descriptor = CUtensorMap;",
    Axis: "struct Axis { long long extent, stride, box; };",
    describe: `// The innermost axis is first. The driver's function is looked up, so that nothing but the runtime need be linked.
INLINE const char* describe(Descriptor& map, const void* tensor, int width, int swizzle, std::initializer_list<Axis> axes) {
  static const auto encode = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    (void)cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
    (void)cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
    return (decltype(&cuTensorMapEncodeTiled))function;
  }();
  if (!encode) return "there is no NVIDIA driver with tensor maps";
  cuuint64_t extents[5], strides[5];
  cuuint32_t box[5], steps[5] = {1, 1, 1, 1, 1}, rank = 0;
  for (const Axis& axis : axes) {
    extents[rank] = axis.extent;
    strides[rank] = axis.extent > 1 ? axis.stride * width : 16;
    box[rank++] = axis.box;
  }
  const auto type = width == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : width == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                  : width == 4 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  const auto span = swizzle == 0 ? CU_TENSOR_MAP_SWIZZLE_NONE : swizzle == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                  : swizzle == 64 ? CU_TENSOR_MAP_SWIZZLE_64B : CU_TENSOR_MAP_SWIZZLE_128B;
  const CUresult result = encode(&map, type, rank, (void*)tensor, extents, strides + 1, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                 span, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return result == CUDA_SUCCESS ? nullptr : "the driver could not describe a tensor to the copy engine";
}`,
  },
};
