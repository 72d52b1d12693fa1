// hipRTC follows NVRTC's interface under another prefix. This is all that the two have in common.

#pragma once

#include "confinement.h"
#include "driver.h"
#include "library.h"

namespace tilewright {

// The part of nvrtc.h and hiprtc.h that we use.
struct RtcApi {
  using Program = struct OpaqueProgram*;
  template <typename... Parameters>
  using Call = Checked<RtcApi, Parameters...>;

  // Something that a compilation leaves, such as its log: one call gives its size, and another copies it out.
  class Output {
   public:
    Output(const RtcApi& api, const std::string& name)
        : getSize_(api, api.prefix + "Get" + name + "Size"), get_(api, api.prefix + "Get" + name) {}

    std::vector<std::uint8_t> bytes(Program) const;
    std::string text(Program) const;

   private:
    Call<Program, std::size_t*> getSize_;
    Call<Program, void*> get_;
  };

  RtcApi(Library opened, std::string symbolPrefix) : library(std::move(opened)), prefix(std::move(symbolPrefix)) {}
  RtcApi(const RtcApi&) = delete;

  std::string describe(int status) const;

  const Library library;
  const std::string prefix;

  Call<int*, int*> version{*this, prefix + "Version"};
  Call<Program*, const char*, const char*, int, const char* const*, const char* const*> createProgram{
      *this, prefix + "CreateProgram"};
  Call<Program*> destroyProgram{*this, prefix + "DestroyProgram"};
  Call<Program, int, const char* const*> compileProgram{*this, prefix + "CompileProgram"};
  Output log{*this, "ProgramLog"};
};

class RtcCompiler : public Compiler {
 public:
  std::string version() final;
  std::string path() final;
  Compilation compile(const std::string& source, const Strings& options) override;

 protected:
  // `fileName` is what the log calls the source.
  RtcCompiler(Library library, std::string prefix, const char* fileName)
      : api_(std::move(library), std::move(prefix)), fileName_(fileName) {
    confine(api_.library);
  }

  // Takes the binary, and any assembly, from a program that has compiled.
  virtual void collect(RtcApi::Program, Compilation&) const = 0;

  const RtcApi api_;

 private:
  const char* fileName_;
};

}  // namespace tilewright
