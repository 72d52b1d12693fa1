// Stands in for CUDA's runtime library or for HIP's. Its card has 3 multiprocessors that hold 2 blocks each. It runs no
// kernel, and prints each call that would queue work.

#include <cstdio>
#include <map>

#ifdef CUDA
#include <cuda.h>
#include <cuda_runtime_api.h>
#define API(name) cuda##name
#define HIDDEN(name) __cuda##name
#else
#include <hip/hip_runtime.h>
#define API(name) hip##name
#define HIDDEN(name) __hip##name
#endif

using Error = API(Error_t);
using Stream = API(Stream_t);

// The caller's: what it wants to see of a kernel's parameters.
void show(const char* kernel, void** parameters);

static auto& names() {
  static std::map<const void*, const char*> registered;
  return registered;
}

static Error launched(const void* function, dim3 grid, dim3 block, void** parameters, Stream stream) {
  printf("launch %s %ux%u on %zu", names()[function], grid.x, block.x, (size_t)stream);
  show(names()[function], parameters);
  return puts(""), API(Success);
}

extern "C" {

// What the vendor's compiler calls by itself.
void** HIDDEN(RegisterFatBinary)(void* binary) { return (void**)binary; }
void HIDDEN(RegisterFatBinaryEnd)(void**) {}
void HIDDEN(UnregisterFatBinary)(void**) {}
void HIDDEN(RegisterFunction)(void**, const void* function, char* name) { names()[function] = name; }

const char* API(GetErrorString)(Error) { return "out of memory"; }
Error API(GetDevice)(int* card) { return *card = 0, API(Success); }
Error API(FreeAsync)(void* address, Stream) { return printf("free %zu\n", (size_t)address), API(Success); }

Error API(MallocAsync)(void** address, size_t bytes, Stream) {
  if (bytes > 1 << 30) return Error(2);
  return *address = (void*)9216, printf("allocate %zu\n", bytes), API(Success);
}

Error API(MemsetAsync)(void* address, int byte, size_t bytes, Stream) {
  return printf("fill %zu bytes at %zu with %d\n", bytes, (size_t)address, byte), API(Success);
}

Error API(OccupancyMaxActiveBlocksPerMultiprocessor)(int* blocks, const void*, int, size_t) { return *blocks = 2, API(Success); }

#ifdef CUDA

Error cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int) { return *value = which == cudaDevAttrMultiProcessorCount ? 3 : 0, cudaSuccess; }
Error cudaOccupancyMaxActiveClusters(int* clusters, const void*, const cudaLaunchConfig_t*) { return *clusters = 2, cudaSuccess; }

static std::map<const void*, size_t> allowedBytes;

Error cudaFuncSetAttribute(const void* function, cudaFuncAttribute which, int value) {
  if (which == cudaFuncAttributeMaxDynamicSharedMemorySize) allowedBytes[function] = value;
  return cudaSuccess;
}

Error cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function, void** parameters) {
  if (config->dynamicSmemBytes > allowedBytes[function]) return cudaErrorInvalidValue;
  for (unsigned at = 0; at < config->numAttrs; at++) {
    const auto& [id, padding, value] = config->attrs[at];
    if (id == cudaLaunchAttributeClusterDimension) printf("in clusters of %u: ", value.clusterDim.x);
    if (id == cudaLaunchAttributeProgrammaticStreamSerialization) printf("early: ");
  }
  return launched(function, config->gridDim, config->blockDim, parameters, config->stream);
}

static CUresult encode(CUtensorMap*, CUtensorMapDataType type, cuuint32_t rank, void* address, const cuuint64_t* extents,
                       const cuuint64_t* strides, const cuuint32_t* box, const cuuint32_t*, CUtensorMapInterleave,
                       CUtensorMapSwizzle swizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  const bool isUsual = rank == 2 && type == CU_TENSOR_MAP_DATA_TYPE_UINT16 && swizzle == CU_TENSOR_MAP_SWIZZLE_128B;
  printf("map %zu: %lu by %lu, rows of %lu bytes, box %u by %u\n", (size_t)address, extents[1], extents[0], strides[0], box[1], box[0]);
  return isUsual ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

Error cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned, unsigned long long, cudaDriverEntryPointQueryResult*) {
  return *function = (void*)static_cast<decltype(&cuTensorMapEncodeTiled)>(encode), cudaSuccess;
}

#else

Error hipDeviceGetAttribute(int* value, hipDeviceAttribute_t which, int) { return *value = which == hipDeviceAttributeMultiprocessorCount ? 3 : 0, hipSuccess; }

Error hipLaunchKernel(const void* function, dim3 grid, dim3 block, void** parameters, size_t, Stream stream) {
  return launched(function, grid, block, parameters, stream);
}

#endif
}
