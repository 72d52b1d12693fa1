// Makes a JavaScript object out of a C++ one, with each method's conversions derived from its signature.

#pragma once

#include <functional>
#include <tuple>
#include <utility>

#include "convert.h"

namespace tilewright {

template <typename Class>
class Exposed {
 public:
  Exposed(Napi::Env env, std::shared_ptr<Class> self) : object_(Napi::Object::New(env)), self_(std::move(self)) {}

  template <typename Method>
  Exposed& method(const char* name, Method member) {
    return define(name, [self = self_, member](const Napi::CallbackInfo& call) {
      return toJs(call.Env(), invoke(*self, member, arguments(call, member)));
    });
  }

  // The method runs off the JavaScript thread, so it must own its arguments: it may take no span. `Job` is one of
  // jobs.h.
  template <template <typename> typename Job, typename Method>
  Exposed& asyncMethod(const char* name, Method member) {
    return define(name, [self = self_, member](const Napi::CallbackInfo& call) {
      auto work = [self, member, values = arguments(call, member)] { return invoke(*self, member, values); };
      return Job<decltype(work)>::start(call.Env(), std::move(work));
    });
  }

  Napi::Object object() const { return object_; }

 private:
  template <typename Callback>
  Exposed& define(const char* name, Callback callback) {
    object_[name] = Napi::Function::New(object_.Env(), std::move(callback), name);
    return *this;
  }

  template <typename Result, typename... Parameters>
  static auto arguments(const Napi::CallbackInfo& call, Result (Class::*)(Parameters...)) {
    return [&]<std::size_t... index>(std::index_sequence<index...>) {
      return std::tuple<std::decay_t<Parameters>...>{fromJs(call[index], To<std::decay_t<Parameters>>{})...};
    }(std::index_sequence_for<Parameters...>{});
  }

  // Gives `monostate` for `void`, so that every call has a result to convert.
  template <typename Result, typename... Parameters, typename Values>
  static auto invoke(Class& self, Result (Class::*member)(Parameters...), Values values) {
    const auto bound = std::bind_front(member, &self);
    if constexpr (std::is_void_v<Result>) {
      std::apply(bound, std::move(values));
      return std::monostate{};
    } else {
      return std::apply(bound, std::move(values));
    }
  }

  Napi::Object object_;
  std::shared_ptr<Class> self_;
};

}  // namespace tilewright
