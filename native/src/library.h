#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace tilewright {

// A shared library, opened at run time so that the addon builds and loads with no vendor's SDK. It is never closed:
// drivers start threads and register exit handlers that would outlive their code.
class Library {
 public:
  // Opens the first candidate that loads. `title` names the library in errors.
  Library(std::string title, const std::vector<std::string>& candidates);

  void* handle() const { return handle_; }
  bool has(const char* name) const;
  void* symbol(const char* name) const;
  // The file that defines a symbol.
  std::string fileOf(const char* name) const;

 private:
  std::string title_;
  void* handle_ = nullptr;
};

// A library function that returns a status. Calling it checks the status, so that no call can forget to.
// `Api` says how to describe a failure.
template <typename Api, typename... Parameters>
class Checked {
 public:
  Checked(const Api& api, std::string name)
      : unchecked(reinterpret_cast<int (*)(Parameters...)>(api.library.symbol(name.c_str()))),
        api_(api),
        name_(std::move(name)) {}

  void operator()(Parameters... arguments) const { check(unchecked(arguments...)); }

  void check(int status) const {
    if (status != 0) throw std::runtime_error(name_ + " failed: " + api_.describe(status));
  }

  // For a caller that expects some failure, and for destructors, which have nobody to tell.
  int (*const unchecked)(Parameters...);

 private:
  const Api& api_;
  const std::string name_;
};

}  // namespace tilewright
