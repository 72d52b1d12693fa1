// What an exported kernel needs of ROCm's header, for a machine that has only the libraries.
#pragma once
#include <stddef.h>

enum hipError_t { hipSuccess };
enum hipDeviceAttribute_t { hipDeviceAttributeMultiprocessorCount = 63 };
using hipStream_t = struct ihipStream_t*;
struct dim3 {
  unsigned x, y = 1, z = 1;
  dim3(unsigned x = 1) : x(x) {}
};

extern "C" {
const char* hipGetErrorString(hipError_t);
hipError_t hipGetDevice(int*);
hipError_t hipDeviceGetAttribute(int*, hipDeviceAttribute_t, int);
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int*, const void*, int, size_t);
hipError_t hipMallocAsync(void**, size_t, hipStream_t);
hipError_t hipFreeAsync(void*, hipStream_t);
hipError_t hipMemsetAsync(void*, int, size_t, hipStream_t);
hipError_t hipLaunchKernel(const void*, dim3, dim3, void**, size_t, hipStream_t);
}
