#include "rtc.h"

#include <algorithm>

namespace tilewright {
namespace {

// The same in nvrtcResult and hiprtcResult.
constexpr int ERROR_INVALID_OPTION = 5;
constexpr int ERROR_COMPILATION = 6;

class ScopedProgram {
 public:
  ScopedProgram(const RtcApi& api, const std::string& source, const char* fileName) : api_(api) {
    api.createProgram(&raw, source.c_str(), fileName, 0, nullptr, nullptr);
  }
  ScopedProgram(const ScopedProgram&) = delete;
  ~ScopedProgram() { api_.destroyProgram.unchecked(&raw); }

  RtcApi::Program raw = nullptr;

 private:
  const RtcApi& api_;
};

}  // namespace

std::vector<std::uint8_t> RtcApi::Output::bytes(Program program) const {
  std::size_t size = 0;
  getSize_(program, &size);
  std::vector<std::uint8_t> contents(size);
  if (size > 0) get_(program, contents.data());
  return contents;
}

// The size of a text may count its terminator.
std::string RtcApi::Output::text(Program program) const {
  const std::vector<std::uint8_t> contents = bytes(program);
  return {contents.begin(), std::ranges::find(contents, 0)};
}

std::string RtcApi::describe(int status) const {
  return reinterpret_cast<const char* (*)(int)>(library.symbol((prefix + "GetErrorString").c_str()))(status);
}

std::string RtcCompiler::version() {
  int major = 0;
  int minor = 0;
  api_.version(&major, &minor);
  return std::to_string(major) + "." + std::to_string(minor);
}

std::string RtcCompiler::path() { return api_.library.fileOf((api_.prefix + "Version").c_str()); }

Compilation RtcCompiler::compile(const std::string& source, const Strings& options) {
  const ScopedProgram program(api_, source, fileName_);
  std::vector<const char*> words;
  for (const std::string& option : options) words.push_back(option.c_str());
  const int status = api_.compileProgram.unchecked(program.raw, static_cast<int>(words.size()), words.data());

  Compilation result;
  result.log = api_.log.text(program.raw);
  if (status == ERROR_COMPILATION || status == ERROR_INVALID_OPTION) return result;
  api_.compileProgram.check(status);
  collect(program.raw, result);
  result.succeeded = true;
  return result;
}

}  // namespace tilewright
