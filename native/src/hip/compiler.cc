#include "hip/vendor.h"
#include "rtc.h"

namespace tilewright::hip {
namespace {

// The caller must name only an architecture that this hipRTC knows: any other crashes the process.
class HipCompiler final : public RtcCompiler {
 public:
  explicit HipCompiler(const Strings& libraries) : RtcCompiler(Library("hipRTC", libraries), "hiprtc", "kernel.hip") {}

 private:
  void collect(RtcApi::Program program, Compilation& result) const override { result.binary = code_.bytes(program); }

  const RtcApi::Output code_{api_, "Code"};
};

}  // namespace

std::shared_ptr<Compiler> openCompiler(const Strings& libraries) { return std::make_shared<HipCompiler>(libraries); }

}  // namespace tilewright::hip
