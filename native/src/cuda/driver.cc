#include <algorithm>
#include <array>
#include <cstring>

#include "cuda/api.h"
#include "cuda/vendor.h"
#include "stream_driver.h"

namespace tilewright::cuda {
namespace {

std::uint32_t cardsOf(const Api& api) {
  int count = 0;
  if (const int status = api.init.unchecked(0); status != CUDA_ERROR_NO_DEVICE) {
    api.init.check(status);
    api.deviceGetCount(&count);
  }
  if (count == 0) throw std::runtime_error("the NVIDIA driver finds no GPU");
  return count;
}

class Context {
 public:
  Context(const Strings& libraries, std::uint32_t ordinal) : api(libraries) {
    if (const std::uint32_t count = cardsOf(api); ordinal >= count) {
      throw std::runtime_error("there is no GPU " + std::to_string(ordinal) + ": the NVIDIA driver finds " +
                               std::to_string(count));
    }
    api.deviceGet(&device_, static_cast<int>(ordinal));
  }

  // The card's primary context, which other CUDA libraries in the process share. It takes hundreds of megabytes until the
  // process ends, so a card that is only asked what it is gets none.
  CUcontext current() {
    if (!primary_) api.primaryCtxRetain(&primary_, device_);
    return primary_;
  }

  CUdevice device() const { return device_; }

  const Api api;

 private:
  CUdevice device_ = 0;
  CUcontext primary_ = nullptr;
};

struct CudaKernel final : ModuleKernel<CUfunction> {
  CUlaunchConfig config(std::uint32_t blocks, CUstream stream) {
    const auto count = static_cast<unsigned>(attributes.size());
    return {{blocks, 1, 1}, {shape.threads, 1, 1}, shape.sharedBytes, stream, attributes.data(), count};
  }

  std::vector<CUlaunchAttribute> attributes;
};

// A copy moves any bits and fills with zeros, so only the width matters, but that an addition takes 4 bytes as a float.
int tensorMapType(std::uint32_t elementBytes) {
  switch (elementBytes) {
    case 1: return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 2: return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case 4: return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case 8: return CU_TENSOR_MAP_DATA_TYPE_UINT64;
    default: throw std::invalid_argument("a tensor map's elements take 1, 2, 4 or 8 bytes");
  }
}

int tensorMapSwizzle(std::uint32_t swizzleBytes) {
  switch (swizzleBytes) {
    case 0: return CU_TENSOR_MAP_SWIZZLE_NONE;
    case 32: return CU_TENSOR_MAP_SWIZZLE_32B;
    case 64: return CU_TENSOR_MAP_SWIZZLE_64B;
    case 128: return CU_TENSOR_MAP_SWIZZLE_128B;
    default: throw std::invalid_argument("a tensor map's swizzle spans 0, 32, 64 or 128 bytes");
  }
}

class CudaDriver final : public StreamDriver<Api, Context> {
 public:
  using StreamDriver::StreamDriver;

  DeviceInfo info() override {
    std::array<char, 256> name{};
    context_->api.deviceGetName(name.data(), name.size(), context_->device());
    std::size_t memoryBytes = 0;
    context_->api.deviceTotalMem(&memoryBytes, context_->device());
    const std::uint32_t capability = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                                     attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    return {.name = name.data(),
            .architecture = "sm_" + std::to_string(capability),
            .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            .memoryBytes = memoryBytes,
            .cacheBytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)};
  }

  Handle<Kernel> loadKernel(Handle<Module> module, KernelShape shape) override {
    auto kernel = std::make_shared<CudaKernel>();
    api()->moduleGetFunction(&kernel->raw, raw(module), shape.name.c_str());
    // A kernel gets more than 48 KiB only by asking.
    api()->funcSetAttribute(kernel->raw, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shape.sharedBytes);
    // A card before sm_90 refuses the cluster attribute, even with a size of 1.
    if (shape.clusterSize > 1) {
      kernel->attributes.push_back({CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {shape.clusterSize, 1, 1}});
    }
    if (shape.early) kernel->attributes.push_back({CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}});
    kernel->module = std::move(module);
    kernel->shape = std::move(shape);
    return kernel;
  }

  std::uint32_t residentClusters(Handle<Kernel> handle) override {
    auto& kernel = dynamic_cast<CudaKernel&>(*handle);
    if (kernel.shape.clusterSize == 1) {
      return blocksPerMultiprocessor(kernel) * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    }
    const CUlaunchConfig config = kernel.config(kernel.shape.clusterSize, nullptr);
    int clusters = 0;
    api()->maxActiveClusters(&clusters, kernel.raw, &config);
    return clusters;
  }

  std::uint32_t largestGrid(Handle<Kernel>) override { return INT32_MAX; }

  void launch(Handle<Stream> stream, Handle<Kernel> handle, std::uint32_t blocks, Bytes parameters) override {
    auto& kernel = dynamic_cast<CudaKernel&>(*handle);
    const CUlaunchConfig config = kernel.config(blocks, raw(stream));
    api()->launchKernelEx(&config, kernel.raw, kernel.pointersInto(parameters), nullptr);
    if (draft_) draft_->nodes.push_back({lastCapturedOn(stream), std::static_pointer_cast<CudaKernel>(handle)});
  }

  bool revisesGraphs() override { return context_->api.streamGetCaptureInfo.has_value(); }

  void beginRevisableCapture(Handle<Stream> stream) override {
    beginCapture(stream);
    draft_ = std::make_shared<RevisableGraph>(context_);
  }

  Handle<Graph> endCapture(Handle<Stream> stream) override {
    if (!draft_) return StreamDriver::endCapture(stream);
    const auto graph = std::move(draft_);
    instantiate(stream, graph->source, *graph);
    return graph;
  }

  void revise(Handle<Graph> handle, std::uint32_t launch, std::uint32_t blocks, Bytes parameters) override {
    const auto& graph = dynamic_cast<RevisableGraph&>(*handle);
    const auto& [node, kernel] = graph.nodes.at(launch);
    const CUDA_KERNEL_NODE_PARAMS revised{kernel->raw,
                                          {blocks, 1, 1},
                                          {kernel->shape.threads, 1, 1},
                                          kernel->shape.sharedBytes,
                                          kernel->pointersInto(parameters)};
    api()->graphExecKernelNodeSetParams(graph.raw, node, &revised);
  }

  void encodeTensorMap(Bytes map, Address address, std::uint32_t elementBytes, Numbers extents, Numbers byteStrides,
                       Numbers box, std::uint32_t swizzleBytes) override {
    constexpr std::size_t maxRank = 5;
    const std::size_t rank = extents.size();
    if (map.size() != sizeof(CUtensorMap) || rank > maxRank || byteStrides.size() + 1 != rank || box.size() != rank) {
      throw std::invalid_argument("a tensor map takes 128 bytes and has 1 to 5 axes");
    }
    std::array<std::uint64_t, maxRank> globalDim{}, globalStrides{};
    std::array<std::uint32_t, maxRank> boxDim{}, elementStrides{1, 1, 1, 1, 1};
    std::ranges::copy(extents, globalDim.begin());
    std::ranges::copy(byteStrides, globalStrides.begin());
    std::ranges::copy(box, boxDim.begin());
    CUtensorMap aligned;
    api()->tensorMapEncodeTiled(&aligned, tensorMapType(elementBytes), rank, reinterpret_cast<void*>(address),
                                globalDim.data(), globalStrides.data(), boxDim.data(), elementStrides.data(),
                                CU_TENSOR_MAP_INTERLEAVE_NONE, tensorMapSwizzle(swizzleBytes),
                                CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    std::memcpy(map.data(), &aligned, sizeof aligned);
  }

  void encodeIm2colMap(Bytes map, Address address, std::uint32_t elementBytes, Numbers extents, Numbers byteStrides,
                       Numbers box, std::uint32_t swizzleBytes, Numbers walk) override {
    constexpr std::size_t rank = 4;
    if (map.size() != sizeof(CUtensorMap) || extents.size() != rank || byteStrides.size() + 1 != rank ||
        box.size() != 2 || walk.size() != 6) {
      throw std::invalid_argument("a tensor map of images takes 128 bytes, 4 axes, a box of 2 sides and 3 pairs");
    }
    std::array<std::uint64_t, rank> globalDim{}, globalStrides{};
    std::array<int, 2> lower{}, upper{};
    std::array<std::uint32_t, rank> elementStrides{1, 1, 1, 1};
    std::ranges::copy(extents, globalDim.begin());
    std::ranges::copy(byteStrides, globalStrides.begin());
    std::ranges::copy(walk.subspan(0, 2), lower.begin());
    std::ranges::copy(walk.subspan(2, 2), upper.begin());
    std::ranges::copy(walk.subspan(4, 2), elementStrides.begin() + 1);
    CUtensorMap aligned;
    api()->tensorMapEncodeIm2col(&aligned, tensorMapType(elementBytes), rank, reinterpret_cast<void*>(address),
                                 globalDim.data(), globalStrides.data(), lower.data(), upper.data(),
                                 static_cast<std::uint32_t>(box[0]), static_cast<std::uint32_t>(box[1]),
                                 elementStrides.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, tensorMapSwizzle(swizzleBytes),
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    std::memcpy(map.data(), &aligned, sizeof aligned);
  }

 private:
  // A node is named as it was in the captured graph, which must therefore last.
  struct RevisableGraph final : OwnedGraph {
    using OwnedGraph::OwnedGraph;
    CapturedGraph source{context};
    std::vector<std::pair<CUgraphNode, std::shared_ptr<CudaKernel>>> nodes;
  };

  // It is all that the stream's next work would wait for.
  CUgraphNode lastCapturedOn(const Handle<Stream>& stream) const {
    int status = 0;
    const CUgraphNode* nodes = nullptr;
    const void* edges = nullptr;
    std::size_t count = 0;
    api()->streamGetCaptureInfo.value()(raw(stream), &status, nullptr, nullptr, &nodes, &edges, &count);
    if (count != 1) throw std::runtime_error("a revisable graph is one chain of launches");
    return nodes[0];
  }

  std::uint32_t attribute(int which) const {
    int value = 0;
    context_->api.deviceGetAttribute(&value, which, context_->device());
    return value;
  }

  // The revisable graph that is being captured.
  std::shared_ptr<RevisableGraph> draft_;
};

}  // namespace

std::uint32_t countCards(const Strings& libraries) { return cardsOf(Api(libraries)); }

std::uint32_t driverVersion(const Strings& libraries) {
  int version = 0;
  Api(libraries).driverGetVersion(&version);
  return version;
}

std::shared_ptr<Driver> openDriver(const Strings& libraries, std::uint32_t ordinal) {
  return std::make_shared<CudaDriver>(std::make_shared<Context>(libraries, ordinal));
}

}  // namespace tilewright::cuda
