#include "hip/api.h"
#include "hip/vendor.h"
#include "stream_driver.h"

namespace tilewright::hip {
namespace {

std::uint32_t cardsOf(const Api& api) {
  int count = 0;
  if (const int status = api.getDeviceCount.unchecked(&count); status != hipErrorNoDevice) {
    api.getDeviceCount.check(status);
  }
  if (count == 0) throw std::runtime_error("the HIP runtime finds no AMD GPU");
  return count;
}

// HIP has no contexts to hold: each thread has a current card.
class Context {
 public:
  Context(const Strings& libraries, std::uint32_t ordinal) : api(libraries), device_(static_cast<int>(ordinal)) {
    if (const std::uint32_t count = cardsOf(api); ordinal >= count) {
      throw std::runtime_error("there is no GPU " + std::to_string(ordinal) + ": the HIP runtime finds " +
                               std::to_string(count));
    }
    api.getDeviceProperties(&properties_, device_);
  }

  int current() const { return device_; }
  const hipDeviceProp_tR0600& properties() const { return properties_; }

  const Api api;

 private:
  const int device_;
  hipDeviceProp_tR0600 properties_{};
};

using HipKernel = ModuleKernel<hipFunction_t>;

class HipDriver final : public StreamDriver<Api, Context> {
 public:
  using StreamDriver::StreamDriver;

  DeviceInfo info() override {
    const auto& card = context_->properties();
    // As in "gfx942:sramecc+:xnack-". Code that is compiled with neither setting runs under both.
    const std::string withSettings = card.gcnArchName;
    return {.name = card.name,
            .architecture = withSettings.substr(0, withSettings.find(':')),
            .multiprocessors = static_cast<std::uint32_t>(card.multiProcessorCount),
            .memoryBytes = card.totalGlobalMem,
            .cacheBytes = static_cast<std::uint64_t>(card.l2CacheSize)};
  }

  Handle<Kernel> loadKernel(Handle<Module> module, KernelShape shape) override {
    if (shape.clusterSize > 1 || shape.early) throw std::invalid_argument("HIP has no clusters and no early launches");
    auto kernel = std::make_shared<HipKernel>();
    api()->moduleGetFunction(&kernel->raw, raw(module), shape.name.c_str());
    kernel->module = std::move(module);
    kernel->shape = std::move(shape);
    return kernel;
  }

  std::uint32_t residentClusters(Handle<Kernel> handle) override {
    return blocksPerMultiprocessor(dynamic_cast<HipKernel&>(*handle)) * context_->properties().multiProcessorCount;
  }

  // A dispatch counts its threads, not its blocks, in 32 bits.
  std::uint32_t largestGrid(Handle<Kernel> handle) override {
    return UINT32_MAX / dynamic_cast<HipKernel&>(*handle).shape.threads;
  }

  void launch(Handle<Stream> stream, Handle<Kernel> handle, std::uint32_t blocks, Bytes parameters) override {
    auto& kernel = dynamic_cast<HipKernel&>(*handle);
    api()->moduleLaunchKernel(kernel.raw, blocks, 1, 1, kernel.shape.threads, 1, 1, kernel.shape.sharedBytes,
                              raw(stream), kernel.pointersInto(parameters), nullptr);
  }

  void encodeTensorMap(Bytes, Address, std::uint32_t, Numbers, Numbers, Numbers, std::uint32_t) override {
    throw std::invalid_argument("HIP has no tensor maps");
  }

  void encodeIm2colMap(Bytes, Address, std::uint32_t, Numbers, Numbers, Numbers, std::uint32_t, Numbers) override {
    throw std::invalid_argument("HIP has no tensor maps");
  }

  // That HIP revises the node of a module's kernel has not been seen on a card.
  bool revisesGraphs() override { return false; }

  void beginRevisableCapture(Handle<Stream>) override { throw std::invalid_argument("HIP's graphs are not revised"); }

  void revise(Handle<Graph>, std::uint32_t, std::uint32_t, Bytes) override {
    throw std::invalid_argument("HIP's graphs are not revised");
  }
};

}  // namespace

std::uint32_t countCards(const Strings& libraries) { return cardsOf(Api(libraries)); }

std::shared_ptr<Driver> openDriver(const Strings& libraries, std::uint32_t ordinal) {
  return std::make_shared<HipDriver>(std::make_shared<Context>(libraries, ordinal));
}

}  // namespace tilewright::hip
