#include <filesystem>

#include "cuda/vendor.h"
#include "library.h"

namespace tilewright::cuda {
namespace {

using Program = struct _nvrtcProgram*;

constexpr int NVRTC_ERROR_INVALID_OPTION = 5;
constexpr int NVRTC_ERROR_COMPILATION = 6;

// The part of nvrtc.h that we use.
struct Nvrtc {
  template <typename... Parameters>
  using Call = Checked<Nvrtc, Parameters...>;

  explicit Nvrtc(const Strings& libraries) : library("NVRTC", libraries) {}
  Nvrtc(const Nvrtc&) = delete;

  std::string describe(int status) const {
    return reinterpret_cast<const char* (*)(int)>(library.symbol("nvrtcGetErrorString"))(status);
  }

  const Library library;

  Call<int*, int*> version{*this, "nvrtcVersion"};
  Call<Program*, const char*, const char*, int, const char* const*, const char* const*> createProgram{
      *this, "nvrtcCreateProgram"};
  Call<Program*> destroyProgram{*this, "nvrtcDestroyProgram"};
  Call<Program, int, const char* const*> compileProgram{*this, "nvrtcCompileProgram"};
  Call<Program, std::size_t*> getLogSize{*this, "nvrtcGetProgramLogSize"};
  Call<Program, char*> getLog{*this, "nvrtcGetProgramLog"};
  Call<Program, std::size_t*> getPtxSize{*this, "nvrtcGetPTXSize"};
  Call<Program, char*> getPtx{*this, "nvrtcGetPTX"};
  Call<Program, std::size_t*> getCubinSize{*this, "nvrtcGetCUBINSize"};
  Call<Program, char*> getCubin{*this, "nvrtcGetCUBIN"};
};

class ScopedProgram {
 public:
  ScopedProgram(const Nvrtc& nvrtc, const std::string& source) : nvrtc_(nvrtc) {
    nvrtc.createProgram(&raw, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  }
  ScopedProgram(const ScopedProgram&) = delete;
  ~ScopedProgram() { nvrtc_.destroyProgram.unchecked(&raw); }

  std::string fetch(const Nvrtc::Call<Program, std::size_t*>& getSize, const Nvrtc::Call<Program, char*>& get) const {
    std::size_t size = 0;
    getSize(raw, &size);
    std::string contents(size, '\0');
    if (size > 0) get(raw, contents.data());
    return contents;
  }

  Program raw = nullptr;

 private:
  const Nvrtc& nvrtc_;
};

class CudaCompiler final : public Compiler {
 public:
  explicit CudaCompiler(const Strings& libraries) : nvrtc_(libraries) {
    // NVRTC opens this library by its bare name, which fails outside the loader's path unless it is loaded already.
    const auto builtins = std::filesystem::path(path()).replace_filename("libnvrtc-builtins.so." + version());
    if (std::filesystem::exists(builtins)) Library("NVRTC's library of built-ins", {builtins.string()});
  }

  std::string version() override {
    int major = 0;
    int minor = 0;
    nvrtc_.version(&major, &minor);
    return std::to_string(major) + "." + std::to_string(minor);
  }

  std::string path() override { return nvrtc_.library.fileOf("nvrtcVersion"); }

  Compilation compile(const std::string& source, const Strings& options) override {
    const ScopedProgram program(nvrtc_, source);
    std::vector<const char*> words;
    for (const std::string& option : options) words.push_back(option.c_str());
    const int status = nvrtc_.compileProgram.unchecked(program.raw, static_cast<int>(words.size()), words.data());

    Compilation result;
    // The size of a text counts its terminator, which c_str() drops.
    result.log = program.fetch(nvrtc_.getLogSize, nvrtc_.getLog).c_str();
    if (status == NVRTC_ERROR_COMPILATION || status == NVRTC_ERROR_INVALID_OPTION) return result;
    nvrtc_.compileProgram.check(status);
    const std::string cubin = program.fetch(nvrtc_.getCubinSize, nvrtc_.getCubin);
    result.succeeded = true;
    result.binary.assign(cubin.begin(), cubin.end());
    result.assembly = program.fetch(nvrtc_.getPtxSize, nvrtc_.getPtx).c_str();
    return result;
  }

 private:
  const Nvrtc nvrtc_;
};

}  // namespace

std::shared_ptr<Compiler> openCompiler(const Strings& libraries) { return std::make_shared<CudaCompiler>(libraries); }

}  // namespace tilewright::cuda
