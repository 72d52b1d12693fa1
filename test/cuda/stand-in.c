// Stands in for libcuda. STAND_IN_CARDS lists its cards' compute capabilities, as in "75 90", and a negative one is held by
// another process. STAND_IN_VERSION is its CUDA. Streams and memory need the context of a card, and STAND_IN_LOG gets a line
// for each context that is made and each block that is allocated.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, DEVICE_UNAVAILABLE = 46, NO_DEVICE = 100, INVALID_CONTEXT = 201, NOT_SUPPORTED = 801 };

static int cards[4], count;
// A card's primary context is its ordinal + 1.
static _Thread_local intptr_t current;

static int record(const char* what, int ordinal) {
  FILE* log = fopen(getenv("STAND_IN_LOG"), "a");
  fprintf(log, "%s %d\n", what, ordinal);
  return fclose(log);
}

static int needContext(void) { return current >= 1 && current <= count ? SUCCESS : INVALID_CONTEXT; }

int cuGetErrorName(int error, const char** name) {
  return *name = error == DEVICE_UNAVAILABLE ? "CUDA_ERROR_DEVICE_UNAVAILABLE" : "CUDA_ERROR_UNKNOWN", SUCCESS;
}

int cuGetErrorString(int error, const char** text) { return *text = error == DEVICE_UNAVAILABLE ? "busy" : "unknown", SUCCESS; }
int cuDriverGetVersion(int* version) { return *version = atoi(getenv("STAND_IN_VERSION")), SUCCESS; }

int cuInit(unsigned flags) {
  count = sscanf(getenv("STAND_IN_CARDS"), "%d %d %d %d", cards, cards + 1, cards + 2, cards + 3);
  return count > 0 ? SUCCESS : NO_DEVICE;
}

int cuDeviceGetCount(int* result) { return *result = count, SUCCESS; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, SUCCESS; }
int cuDeviceGetName(char* name, int length, int device) { return snprintf(name, length, "Stand-in %d", device), SUCCESS; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { return *bytes = 1 << 30, SUCCESS; }

// 75 and 76 are the capability's major and minor.
int cuDeviceGetAttribute(int* value, int which, int device) {
  return *value = which == 75 ? abs(cards[device]) / 10 : which == 76 ? abs(cards[device]) % 10 : 64, SUCCESS;
}

int cuDevicePrimaryCtxRetain(intptr_t* context, int device) {
  if (cards[device] < 0) return DEVICE_UNAVAILABLE;
  return *context = device + 1, record("context", device);
}

int cuCtxGetCurrent(intptr_t* context) { return *context = current, SUCCESS; }
int cuCtxSetCurrent(intptr_t context) { return current = context, SUCCESS; }

int cuStreamCreate(void** stream, unsigned flags) { return *stream = cards, needContext(); }
int cuStreamDestroy_v2(void* stream) { return needContext(); }
int cuStreamSynchronize(void* stream) { return needContext(); }
int cuMemAlloc_v2(void** address, size_t bytes) { return *address = malloc(bytes), record("memory", current - 1); }
int cuMemFree_v2(void* address) { return free(address), needContext(); }
int cuMemsetD8Async(void* to, unsigned char byte, size_t bytes, void* stream) { return memset(to, byte, bytes), needContext(); }

#define ABSENT(name) int name() { return NOT_SUPPORTED; }
ABSENT(cuMemGetInfo_v2) ABSENT(cuMemcpyHtoDAsync_v2) ABSENT(cuMemcpyDtoHAsync_v2) ABSENT(cuMemcpyDtoDAsync_v2)
ABSENT(cuMemHostAlloc) ABSENT(cuMemFreeHost)
ABSENT(cuModuleLoadData) ABSENT(cuModuleUnload) ABSENT(cuModuleGetFunction) ABSENT(cuFuncSetAttribute)
ABSENT(cuOccupancyMaxActiveBlocksPerMultiprocessor) ABSENT(cuOccupancyMaxActiveClusters) ABSENT(cuLaunchKernelEx)
ABSENT(cuTensorMapEncodeTiled) ABSENT(cuStreamWaitEvent) ABSENT(cuEventCreate) ABSENT(cuEventDestroy_v2) ABSENT(cuEventRecord)
ABSENT(cuEventQuery) ABSENT(cuEventSynchronize) ABSENT(cuEventElapsedTime) ABSENT(cuStreamBeginCapture_v2) ABSENT(cuStreamEndCapture)
ABSENT(cuGraphInstantiateWithFlags) ABSENT(cuGraphDestroy) ABSENT(cuGraphExecDestroy) ABSENT(cuGraphLaunch)
ABSENT(cuGraphExecKernelNodeSetParams_v2) ABSENT(cuTensorMapEncodeIm2col)

// The two ends of a process, as another CUDA library sees them: it may make a context current, and expects to find it there.
__attribute__((constructor)) static void start(void) { current = atoi(getenv("STAND_IN_CURRENT")); }
__attribute__((destructor)) static void end(void) { record("current", current); }
