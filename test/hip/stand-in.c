// Stands in for libamdhip64. It has a card for each word of STAND_IN_ARCH, and their memory is the host's. It runs no
// kernel, and appends each call to the file that STAND_IN_LOG names. While STAND_IN_BUSY is set, an event happens only if
// it is waited for.
//
// With HIP_HEADERS it is compiled against ROCm's own header, which then checks every signature, and gives every
// constant and offset.

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HIP_HEADERS
#include <hip/hip_runtime_api.h>
// Its source became const in ROCm 7.
#define COPIES_FROM(Source) \
  __builtin_types_compatible_p(__typeof__(hipMemcpyHtoDAsync), hipError_t(hipDeviceptr_t, Source, size_t, hipStream_t))
_Static_assert(COPIES_FROM(void*) || COPIES_FROM(const void*), "hipMemcpyHtoDAsync");
#else
typedef enum { hipSuccess = 0, hipErrorOutOfMemory = 2, hipErrorNotFound = 500, hipErrorNotReady = 600 } hipError_t;
typedef enum { hipStreamCaptureModeRelaxed = 2 } hipStreamCaptureMode;
enum { hipStreamNonBlocking = 1, hipEventDefault = 0, hipEventDisableTiming = 2 };
typedef void *hipDeviceptr_t, *hipModule_t, *hipFunction_t, *hipStream_t, *hipEvent_t, *hipGraph_t, *hipGraphExec_t;
typedef union {
  char name[1472];
  struct { char at288[288]; size_t totalGlobalMem; };
  struct { char at388[388]; int multiProcessorCount; };
  struct { char at616[616]; int l2CacheSize; };
  struct { char at1160[1160], gcnArchName[256]; };
} hipDeviceProp_tR0600;
#endif

static const size_t memoryBytes = (size_t)1 << 31;

static hipError_t record(const char* function, const char* format, ...) {
  FILE* log = fopen(getenv("STAND_IN_LOG"), "a");
  if (!log) return hipSuccess;  // A handle may be collected after its test has ended.
  va_list arguments;
  va_start(arguments, format);
  fprintf(log, "%s ", function);
  vfprintf(log, format, arguments);
  fputc('\n', log);
  va_end(arguments);
  fclose(log);
  return hipSuccess;
}

#define RECORD(...) record(__func__, __VA_ARGS__)

// A handle is its own name, such as "stream1".
static void* fresh(const char* kind) {
  static int count = 0;
  char* name = malloc(32);
  snprintf(name, 32, "%s%d", kind, ++count);
  return name;
}

const char* hipGetErrorName(hipError_t error) {
  return error == hipErrorNotFound ? "hipErrorNotFound" : error == hipErrorOutOfMemory ? "hipErrorOutOfMemory" : "hipErrorUnknown";
}

const char* hipGetErrorString(hipError_t error) { return error == hipErrorNotFound ? "named symbol not found" : "unknown"; }

static char architectures[2][64];
static _Thread_local int current = 0;

hipError_t hipGetDeviceCount(int* count) {
  return *count = sscanf(getenv("STAND_IN_ARCH"), "%63s %63s", architectures[0], architectures[1]), hipSuccess;
}

hipError_t hipGetDevice(int* ordinal) { return *ordinal = current, hipSuccess; }
hipError_t hipSetDevice(int ordinal) { return current = ordinal, RECORD("%d", ordinal); }

hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600* card, int ordinal) {
  memset(card, 0x55, sizeof *card);
  strcpy(card->name, "Stand-in");
  strcpy(card->gcnArchName, architectures[ordinal]);
  card->totalGlobalMem = memoryBytes;
  card->multiProcessorCount = 228;
  card->l2CacheSize = 4 << 20;
  return RECORD("%d", ordinal);
}

static _Atomic size_t heldBytes = 0;

hipError_t hipMemGetInfo(size_t* left, size_t* total) { return *left = memoryBytes - heldBytes, *total = memoryBytes, hipSuccess; }

// A block's size lies 256 bytes before it.
hipError_t hipMalloc(void** address, size_t bytes) {
  if (heldBytes + bytes > memoryBytes) return hipErrorOutOfMemory;
  size_t* header = aligned_alloc(256, (bytes + 511) / 256 * 256);
  heldBytes += *header = bytes;
  *address = (char*)header + 256;
  return RECORD("%zu", bytes);
}

hipError_t hipFree(void* address) {
  size_t* header = (size_t*)((char*)address - 256);
  heldBytes -= *header;
  return free(header), hipSuccess;
}

hipError_t hipHostMalloc(void** address, size_t bytes, unsigned flags) {
  *address = aligned_alloc(256, (bytes + 255) / 256 * 256);
  return RECORD("%zu %x", bytes, flags);
}

hipError_t hipHostFree(void* address) { return free(address), hipSuccess; }

hipError_t copyToCard(hipDeviceptr_t to, const void* from, size_t bytes, hipStream_t stream) __asm__("hipMemcpyHtoDAsync");
hipError_t copyToCard(hipDeviceptr_t to, const void* from, size_t bytes, hipStream_t stream) {
  memcpy(to, from, bytes);
  return record("hipMemcpyHtoDAsync", "%zu %s", bytes, stream);
}

hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
  memcpy(to, from, bytes);
  return RECORD("%zu %s", bytes, stream);
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
  memcpy(to, from, bytes);
  return RECORD("%zu %s", bytes, stream);
}

hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char byte, size_t bytes, hipStream_t stream) {
  memset(to, byte, bytes);
  return RECORD("%d %zu %s", byte, bytes, stream);
}

// 224 is EM_AMDGPU.
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  if (heldBytes == memoryBytes) return hipErrorOutOfMemory;
  const int isCodeObject = memcmp(image, "\177ELF", 4) == 0 && ((const uint16_t*)image)[9] == 224;
  *module = fresh("module");
  return RECORD("%s", isCodeObject ? "code-object" : "other");
}

hipError_t hipModuleUnload(hipModule_t module) { return free(module), hipSuccess; }

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  if (strstr(name, "absent")) return hipErrorNotFound;
  *function = (void*)strdup(name);
  return RECORD("%s %s", module, name);
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t function, int threads, size_t lds) {
  *blocks = 2;
  return RECORD("%s %d %zu", function, threads, lds);
}

// Only the code object says how many parameters there are, so STAND_IN_PARAMETERS gives their sizes, as in "884".
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                                 unsigned blockY, unsigned blockZ, unsigned lds, hipStream_t stream, void** parameters,
                                 void** extra) {
  char values[1024] = "";
  const char* sizes = getenv("STAND_IN_PARAMETERS");
  for (int at = 0; sizes && sizes[at]; at++) {
    long value = 0;
    memcpy(&value, parameters[at], sizes[at] - '0');
    sprintf(values + strlen(values), " %ld", value);
  }
  return RECORD("%s %ux%ux%u %ux%ux%u %u %s%s%s", function, gridX, gridY, gridZ, blockX, blockY, blockZ, lds, stream,
                extra ? " extra" : "", values);
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  *stream = fresh("stream");
  return RECORD("%s %s", *stream, flags == hipStreamNonBlocking ? "non-blocking" : "other");
}

hipError_t hipStreamDestroy(hipStream_t stream) { return free(stream), hipSuccess; }
hipError_t hipStreamSynchronize(hipStream_t stream) { return RECORD("%s", stream); }
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) { return RECORD("%s %s %u", stream, event, flags); }

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  *event = fresh("event");
  return flags == hipEventDefault || flags == hipEventDisableTiming ? hipSuccess : hipErrorNotFound;
}

hipError_t hipEventDestroy(hipEvent_t event) { return free(event), hipSuccess; }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) { return RECORD("%s %s", event, stream); }
hipError_t hipEventQuery(hipEvent_t event) { return getenv("STAND_IN_BUSY") ? hipErrorNotReady : RECORD("%s", event); }
hipError_t hipEventSynchronize(hipEvent_t event) { return RECORD("%s", event); }

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  *milliseconds = 1.5f;
  return RECORD("%s %s", start, end);
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  return RECORD("%s %s", stream, mode == hipStreamCaptureModeRelaxed ? "relaxed" : "other");
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  *graph = fresh("graph");
  return RECORD("%s %s", stream, *graph);
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* instance, hipGraph_t graph, unsigned long long flags) {
  *instance = fresh("instance");
  return RECORD("%s %s %llu", *instance, graph, flags);
}

hipError_t hipGraphDestroy(hipGraph_t graph) { return RECORD("%s", graph); }
hipError_t hipGraphExecDestroy(hipGraphExec_t instance) { return free(instance), hipSuccess; }
hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) { return RECORD("%s %s", instance, stream); }
