// The part of the CUDA driver API that we use, as cuda.h declares it in CUDA 12 and 13. Enums are passed as int.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "driver.h"
#include "library.h"

namespace tilewright::cuda {

using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUcontext = struct CUctx_st*;
using CUmodule = struct CUmod_st*;
using CUfunction = struct CUfunc_st*;
using CUstream = struct CUstream_st*;
using CUevent = struct CUevent_st*;
using CUgraph = struct CUgraph_st*;
using CUgraphNode = struct CUgraphNode_st*;
using CUgraphExec = struct CUgraphExec_st*;

constexpr int CUDA_ERROR_OUT_OF_MEMORY = 2;
constexpr int CUDA_ERROR_NOT_READY = 600;
constexpr int CUDA_ERROR_NO_DEVICE = 100;
constexpr int CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16;
constexpr int CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38;
constexpr int CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75;
constexpr int CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76;
constexpr int CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;
constexpr int CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4;
constexpr int CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6;
constexpr int CU_STREAM_NON_BLOCKING = 1;
constexpr int CU_STREAM_CAPTURE_MODE_RELAXED = 2;
constexpr int CU_EVENT_DEFAULT = 0;
constexpr int CU_EVENT_DISABLE_TIMING = 2;
constexpr int CU_TENSOR_MAP_DATA_TYPE_UINT8 = 0;
constexpr int CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1;
constexpr int CU_TENSOR_MAP_DATA_TYPE_UINT64 = 4;
constexpr int CU_TENSOR_MAP_DATA_TYPE_FLOAT32 = 7;
constexpr int CU_TENSOR_MAP_INTERLEAVE_NONE = 0;
constexpr int CU_TENSOR_MAP_SWIZZLE_NONE = 0;
constexpr int CU_TENSOR_MAP_SWIZZLE_32B = 1;
constexpr int CU_TENSOR_MAP_SWIZZLE_64B = 2;
constexpr int CU_TENSOR_MAP_SWIZZLE_128B = 3;
constexpr int CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2;
constexpr int CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0;

struct CUlaunchAttribute {
  int id;
  alignas(8) unsigned value[16];  // A union of 64 bytes. A cluster's dimensions are its first three words.
};

struct CUlaunchConfig {
  unsigned gridDim[3];
  unsigned blockDim[3];
  unsigned sharedMemBytes;
  CUstream hStream;
  CUlaunchAttribute* attrs;
  unsigned numAttrs;
};

struct CUDA_KERNEL_NODE_PARAMS {
  CUfunction func;
  unsigned gridDim[3];
  unsigned blockDim[3];
  unsigned sharedMemBytes;
  void** kernelParams;
  void** extra = nullptr;
  void* kern = nullptr;
  CUcontext ctx = nullptr;
};

struct alignas(128) CUtensorMap {
  std::uint64_t opaque[16];
};

static_assert(sizeof(CUlaunchAttribute) == 72 && sizeof(CUlaunchConfig) == 56 && sizeof(CUtensorMap) == 128);
static_assert(sizeof(CUDA_KERNEL_NODE_PARAMS) == 72);

struct Api {
  template <typename... Parameters>
  using Call = Checked<Api, Parameters...>;
  using Pointer = CUdeviceptr;
  using Current = CUcontext;

  static constexpr int outOfMemory = CUDA_ERROR_OUT_OF_MEMORY;
  static constexpr int notReady = CUDA_ERROR_NOT_READY;
  static constexpr unsigned streamFlags = CU_STREAM_NON_BLOCKING;
  static constexpr unsigned mappedFlags = 0x2;  // CU_MEMHOSTALLOC_DEVICEMAP
  static constexpr unsigned eventFlags = CU_EVENT_DEFAULT;
  static constexpr unsigned untimedEventFlags = CU_EVENT_DISABLE_TIMING;
  // Up to 64 KB, a copy from any memory of the host's travels among the commands (CUDA C++ Programming Guide,
  // "Concurrent Execution between Host and Device"). The host's share of that grows with the size.
  static constexpr std::size_t inlineBytes = 16 * 1024;
  static constexpr int captureMode = CU_STREAM_CAPTURE_MODE_RELAXED;

  explicit Api(const Strings& libraries) : library("the NVIDIA driver", libraries) {}
  Api(const Api&) = delete;

  std::string describe(int status) const {
    const char* name = nullptr;
    const char* text = nullptr;
    if (getErrorName.unchecked(status, &name) != 0 || getErrorString.unchecked(status, &text) != 0) {
      return "error " + std::to_string(status);
    }
    return std::string(text) + " (" + name + ")";
  }

  const Library library;

  Call<int, const char**> getErrorName{*this, "cuGetErrorName"};
  Call<int, const char**> getErrorString{*this, "cuGetErrorString"};
  Call<int*> driverGetVersion{*this, "cuDriverGetVersion"};
  Call<unsigned> init{*this, "cuInit"};

  Call<int*> deviceGetCount{*this, "cuDeviceGetCount"};
  Call<CUdevice*, int> deviceGet{*this, "cuDeviceGet"};
  Call<char*, int, CUdevice> deviceGetName{*this, "cuDeviceGetName"};
  Call<int*, int, CUdevice> deviceGetAttribute{*this, "cuDeviceGetAttribute"};
  Call<std::size_t*, CUdevice> deviceTotalMem{*this, "cuDeviceTotalMem_v2"};
  Call<CUcontext*, CUdevice> primaryCtxRetain{*this, "cuDevicePrimaryCtxRetain"};
  Call<CUcontext*> getCurrent{*this, "cuCtxGetCurrent"};
  Call<CUcontext> setCurrent{*this, "cuCtxSetCurrent"};

  Call<std::size_t*, std::size_t*> memGetInfo{*this, "cuMemGetInfo_v2"};
  Call<CUdeviceptr*, std::size_t> memAlloc{*this, "cuMemAlloc_v2"};
  Call<CUdeviceptr> memFree{*this, "cuMemFree_v2"};
  Call<void**, std::size_t, unsigned> memHostAlloc{*this, "cuMemHostAlloc"};
  Call<void*> memFreeHost{*this, "cuMemFreeHost"};
  Call<CUdeviceptr, const void*, std::size_t, CUstream> memcpyHtoDAsync{*this, "cuMemcpyHtoDAsync_v2"};
  Call<void*, CUdeviceptr, std::size_t, CUstream> memcpyDtoHAsync{*this, "cuMemcpyDtoHAsync_v2"};
  Call<CUdeviceptr, CUdeviceptr, std::size_t, CUstream> memcpyDtoDAsync{*this, "cuMemcpyDtoDAsync_v2"};
  Call<CUdeviceptr, unsigned char, std::size_t, CUstream> memsetD8Async{*this, "cuMemsetD8Async"};

  Call<CUmodule*, const void*> moduleLoadData{*this, "cuModuleLoadData"};
  Call<CUmodule> moduleUnload{*this, "cuModuleUnload"};
  Call<CUfunction*, CUmodule, const char*> moduleGetFunction{*this, "cuModuleGetFunction"};
  Call<CUfunction, int, int> funcSetAttribute{*this, "cuFuncSetAttribute"};
  Call<int*, CUfunction, int, std::size_t> maxActiveBlocks{*this, "cuOccupancyMaxActiveBlocksPerMultiprocessor"};
  Call<int*, CUfunction, const CUlaunchConfig*> maxActiveClusters{*this, "cuOccupancyMaxActiveClusters"};
  Call<const CUlaunchConfig*, CUfunction, void**, void**> launchKernelEx{*this, "cuLaunchKernelEx"};
  Call<CUtensorMap*, int, std::uint32_t, void*, const std::uint64_t*, const std::uint64_t*, const std::uint32_t*,
       const std::uint32_t*, int, int, int, int>
      tensorMapEncodeTiled{*this, "cuTensorMapEncodeTiled"};
  Call<CUtensorMap*, int, std::uint32_t, void*, const std::uint64_t*, const std::uint64_t*, const int*, const int*,
       std::uint32_t, std::uint32_t, const std::uint32_t*, int, int, int, int>
      tensorMapEncodeIm2col{*this, "cuTensorMapEncodeIm2col"};

  Call<CUstream*, unsigned> streamCreate{*this, "cuStreamCreate"};
  Call<CUstream> streamDestroy{*this, "cuStreamDestroy_v2"};
  Call<CUstream> streamSynchronize{*this, "cuStreamSynchronize"};
  Call<CUstream, CUevent, unsigned> streamWaitEvent{*this, "cuStreamWaitEvent"};
  Call<CUevent*, unsigned> eventCreate{*this, "cuEventCreate"};
  Call<CUevent> eventDestroy{*this, "cuEventDestroy_v2"};
  Call<CUevent, CUstream> eventRecord{*this, "cuEventRecord"};
  Call<CUevent> eventQuery{*this, "cuEventQuery"};
  Call<CUevent> eventSynchronize{*this, "cuEventSynchronize"};
  // From 12.8 cuda.h means the _v2 by this name, which older drivers lack.
  Call<float*, CUevent, CUevent> eventElapsedTime{*this, "cuEventElapsedTime"};

  Call<CUstream, int> streamBeginCapture{*this, "cuStreamBeginCapture_v2"};
  Call<CUstream, CUgraph*> streamEndCapture{*this, "cuStreamEndCapture"};
  Call<CUgraphExec*, CUgraph, unsigned long long> graphInstantiate{*this, "cuGraphInstantiateWithFlags"};
  Call<CUgraph> graphDestroy{*this, "cuGraphDestroy"};
  Call<CUgraphExec> graphExecDestroy{*this, "cuGraphExecDestroy"};
  Call<CUgraphExec, CUstream> graphLaunch{*this, "cuGraphLaunch"};
  Call<CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS*> graphExecKernelNodeSetParams{
      *this, "cuGraphExecKernelNodeSetParams_v2"};
  // From CUDA 12.3.
  using CaptureInfo = Call<CUstream, int*, std::uint64_t*, CUgraph*, const CUgraphNode**, const void**, std::size_t*>;
  const std::optional<CaptureInfo> streamGetCaptureInfo =
      library.has("cuStreamGetCaptureInfo_v3")
          ? std::optional<CaptureInfo>(std::in_place, *this, "cuStreamGetCaptureInfo_v3")
          : std::nullopt;
};

}  // namespace tilewright::cuda
