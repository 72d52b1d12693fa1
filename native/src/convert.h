// Values between JavaScript and the types of driver.h. A value of the wrong type throws.

#pragma once

#include <napi.h>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <type_traits>
#include <variant>

#include "driver.h"

namespace tilewright {

// Selects an overload of `fromJs` by its result.
template <typename T>
using To = std::type_identity<T>;

// Addresses and sizes cross as numbers, which are cheaper than bigints and exact up to here.
constexpr std::uint64_t maxSafeInteger = (1ull << 53) - 1;

template <std::unsigned_integral T>
T fromJs(Napi::Value value, To<T>) {
  constexpr std::uint64_t greatest = std::min<std::uint64_t>(std::numeric_limits<T>::max(), maxSafeInteger);
  const double number = value.As<Napi::Number>();
  if (number >= 0 && number <= greatest && number == std::trunc(number)) return static_cast<T>(number);
  throw Napi::RangeError::New(value.Env(), "expected a whole number from 0 to " + std::to_string(greatest));
}

inline std::string fromJs(Napi::Value value, To<std::string>) { return value.As<Napi::String>(); }

template <typename T>
std::span<T> fromJs(Napi::Value value, To<std::span<T>>) {
  static_assert(std::is_same_v<std::span<T>, Bytes> || std::is_same_v<std::span<T>, Numbers>);
  constexpr auto expected = std::is_same_v<T, double> ? napi_float64_array : napi_uint8_array;
  napi_typedarray_type type;
  std::size_t length = 0;
  void* data = nullptr;
  if (napi_get_typedarray_info(value.Env(), value, &type, &length, &data, nullptr, nullptr) != napi_ok ||
      type != expected) {
    throw Napi::TypeError::New(value.Env(), "expected another kind of typed array");
  }
  return {static_cast<T*>(data), length};
}

template <typename T>
std::vector<T> fromJs(Napi::Value value, To<std::vector<T>>) {
  const auto array = value.As<Napi::Array>();
  std::vector<T> items;
  for (std::uint32_t index = 0; index < array.Length(); index++) items.push_back(fromJs(array.Get(index), To<T>{}));
  return items;
}

template <std::derived_from<Resource> T>
Handle<T> fromJs(Napi::Value value, To<Handle<T>>) {
  if (auto handle = std::dynamic_pointer_cast<T>(*value.As<Napi::External<Handle<Resource>>>().Data())) return handle;
  throw Napi::TypeError::New(value.Env(), "expected another kind of handle");
}

inline KernelShape fromJs(Napi::Value value, To<KernelShape>) {
  const auto object = value.As<Napi::Object>();
  return {.name = fromJs(object["name"], To<std::string>{}),
          .threads = fromJs(object["threads"], To<std::uint32_t>{}),
          .sharedBytes = fromJs(object["sharedBytes"], To<std::uint32_t>{}),
          .clusterSize = fromJs(object["clusterSize"], To<std::uint32_t>{}),
          .early = object.Get("early").ToBoolean(),
          .parameterOffsets = fromJs(object["parameterOffsets"], To<std::vector<std::uint32_t>>{})};
}

template <std::unsigned_integral T>
Napi::Value toJs(Napi::Env env, T number) {
  if (std::uint64_t{number} > maxSafeInteger) throw Napi::RangeError::New(env, "a number cannot hold this address");
  return Napi::Number::New(env, static_cast<double>(number));
}

inline Napi::Value toJs(Napi::Env env, std::monostate) { return env.Undefined(); }

inline Napi::Value toJs(Napi::Env env, bool truth) { return Napi::Boolean::New(env, truth); }

inline Napi::Value toJs(Napi::Env env, double number) { return Napi::Number::New(env, number); }

inline Napi::Value toJs(Napi::Env env, const std::string& text) { return Napi::String::New(env, text); }

inline Napi::Value toJs(Napi::Env env, Handle<Resource> handle) {
  return Napi::External<Handle<Resource>>::New(env, new Handle<Resource>(std::move(handle)),
                                               [](Napi::Env, Handle<Resource>* held) { delete held; });
}

// V8 counts the buffer's length as external memory, and Node calls back only once its backing store has been freed.
inline Napi::Value toJs(Napi::Env env, Loan loan) {
  const auto end = [](Napi::Env, void*, Handle<Pinned>* held) { delete held; };
  return Napi::ArrayBuffer::New(env, loan.bytes.data(), loan.bytes.size(), end, new Handle<Pinned>(std::move(loan.share)));
}

inline Napi::Value toJs(Napi::Env env, const Compilation& compilation) {
  auto object = Napi::Object::New(env);
  object["succeeded"] = compilation.succeeded;
  object["binary"] = Napi::Buffer<std::uint8_t>::Copy(env, compilation.binary.data(), compilation.binary.size());
  object["assembly"] = compilation.assembly;
  object["log"] = compilation.log;
  return object;
}

inline Napi::Value toJs(Napi::Env env, const DeviceInfo& info) {
  auto object = Napi::Object::New(env);
  object["name"] = info.name;
  object["architecture"] = info.architecture;
  object["multiprocessors"] = toJs(env, info.multiprocessors);
  object["memoryBytes"] = toJs(env, info.memoryBytes);
  object["cacheBytes"] = toJs(env, info.cacheBytes);
  return object;
}

}  // namespace tilewright
