#include <filesystem>
#include <set>
#include <string_view>

#include "hip/vendor.h"
#include "rtc.h"

namespace tilewright::hip {
namespace {

// hipRTC compiles through this library, which alone can list the architectures that it knows.
struct Comgr {
  explicit Comgr(const Strings& libraries) : library("hipRTC's code object manager", libraries) {
    confine(library);
  }

  std::string describe(int status) const { return "status " + std::to_string(status); }

  const Library library;
  Checked<Comgr, std::size_t*> isaCount{*this, "amd_comgr_get_isa_count"};
  Checked<Comgr, std::size_t, const char**> isaName{*this, "amd_comgr_get_isa_name"};
};

std::set<std::string> architecturesBeside(std::filesystem::path hiprtc) {
  const Strings files{"libamd_comgr.so.3", "libamd_comgr.so.2"};
  Strings candidates;
  for (const std::string& file : files) candidates.push_back(hiprtc.replace_filename(file));
  candidates.insert(candidates.end(), files.begin(), files.end());
  const Comgr comgr(candidates);

  std::set<std::string> architectures;
  std::size_t count = 0;
  comgr.isaCount(&count);
  for (std::size_t index = 0; index < count; index++) {
    const char* name = nullptr;  // As in "amdgcn-amd-amdhsa--gfx942".
    comgr.isaName(index, &name);
    if (const auto dashes = std::string_view(name).find("--"); dashes != std::string_view::npos) {
      architectures.emplace(name + dashes + 2);
    }
  }
  return architectures;
}

class HipCompiler final : public RtcCompiler {
 public:
  explicit HipCompiler(const Strings& libraries) : RtcCompiler(Library("hipRTC", libraries), "hiprtc", "kernel.hip") {}

  bool accepts(const std::string& architecture) override { return architectures_.contains(architecture); }

  // hipRTC crashes the process on an architecture that it does not know.
  Compilation compile(const std::string& source, const Strings& options) override {
    constexpr std::string_view flag = "--offload-arch=";
    for (const std::string& option : options) {
      if (option.starts_with(flag) && !accepts(option.substr(flag.size()))) {
        throw std::invalid_argument("this hipRTC does not know " + option.substr(flag.size()));
      }
    }
    return RtcCompiler::compile(source, options);
  }

 private:
  void collect(RtcApi::Program program, Compilation& result) const override { result.binary = code_.bytes(program); }

  const RtcApi::Output code_{api_, "Code"};
  const std::set<std::string> architectures_ = architecturesBeside(path());
};

}  // namespace

std::shared_ptr<Compiler> openCompiler(const Strings& libraries) { return std::make_shared<HipCompiler>(libraries); }

}  // namespace tilewright::hip
