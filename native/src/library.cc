#include "library.h"

#include <dlfcn.h>

#include <utility>

namespace tilewright {

Library::Library(std::string title, const std::vector<std::string>& candidates) : title_(std::move(title)) {
  std::string firstFailure;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_) return;
    if (firstFailure.empty()) firstFailure = dlerror();
  }
  throw std::runtime_error(title_ + " was not found (" + firstFailure + ")");
}

bool Library::has(const char* name) const { return dlsym(handle_, name) != nullptr; }

void* Library::symbol(const char* name) const {
  if (void* address = dlsym(handle_, name)) return address;
  throw std::runtime_error(title_ + " is too old: it has no " + name);
}

std::string Library::fileOf(const char* name) const {
  Dl_info info;
  if (dladdr(symbol(name), &info) == 0) throw std::runtime_error(title_ + " has no file");
  return info.dli_fname;
}

}  // namespace tilewright
