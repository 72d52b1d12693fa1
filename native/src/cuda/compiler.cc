#include <filesystem>

#include "cuda/vendor.h"
#include "rtc.h"

namespace tilewright::cuda {
namespace {

class CudaCompiler final : public RtcCompiler {
 public:
  explicit CudaCompiler(const Strings& libraries) : RtcCompiler(Library("NVRTC", libraries), "nvrtc", "kernel.cu") {
    // NVRTC opens this library by its bare name, which fails outside the loader's path unless it is loaded already.
    const auto builtins = std::filesystem::path(path()).replace_filename("libnvrtc-builtins.so." + version());
    if (std::filesystem::exists(builtins)) Library("NVRTC's library of built-ins", {builtins.string()});
  }

 private:
  void collect(RtcApi::Program program, Compilation& result) const override {
    result.binary = cubin_.bytes(program);
    result.assembly = ptx_.text(program);
  }

  const RtcApi::Output cubin_{api_, "CUBIN"};
  const RtcApi::Output ptx_{api_, "PTX"};
};

}  // namespace

std::shared_ptr<Compiler> openCompiler(const Strings& libraries) { return std::make_shared<CudaCompiler>(libraries); }

}  // namespace tilewright::cuda
