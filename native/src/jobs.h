// Two ways to run a function off the JavaScript thread, and settle a promise with its result.

#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "compile_pool.h"
#include "convert.h"

namespace tilewright {

// On Node's thread pool. A thread or a process that ends waits for it.
template <typename Work>
class PoolJob final : public Napi::AsyncWorker {
 public:
  static Napi::Promise start(Napi::Env env, Work work) {
    auto* job = new PoolJob(env, std::move(work));  // It deletes itself when it has settled.
    job->Queue();
    return job->deferred_.Promise();
  }

 private:
  PoolJob(Napi::Env env, Work work) : AsyncWorker(env), work_(std::move(work)), deferred_(env) {}

  void Execute() override { result_ = work_(); }
  void OnOK() override { deferred_.Resolve(toJs(Env(), *result_)); }
  void OnError(const Napi::Error& error) override { deferred_.Reject(error.Value()); }

  Work work_;
  Napi::Promise::Deferred deferred_;
  std::optional<std::invoke_result_t<Work&>> result_;
};

// On the threads that compile. Nothing waits for it, so it may outlive the JavaScript thread that started it.
template <typename Work>
class CompileJob final {
 public:
  static Napi::Promise start(Napi::Env env, Work work) {
    const auto job = std::make_shared<CompileJob>(env, std::move(work));
    const auto close = [job](Napi::Env) {
      const std::lock_guard lock(job->mutex_);
      job->isAwaited_ = false;
    };
    job->channel_ = Napi::ThreadSafeFunction::New(env, Napi::Function(), "compile", 0, 1, close);
    try {
      compile_pool::submit({[job] { job->run(); }, [job] { job->announce(); }});
    } catch (...) {
      job->channel_.Release();
      throw;
    }
    return job->deferred_.Promise();
  }

  CompileJob(Napi::Env env, Work work) : work_(std::move(work)), deferred_(env) {}

 private:
  void run() {
    try {
      if (isAwaited_) result_ = work_();
    } catch (const std::exception& error) {
      failure_ = error.what();
    }
  }

  void announce() {
    const std::lock_guard lock(mutex_);
    if (!isAwaited_) return;
    if (channel_.NonBlockingCall([this](Napi::Env env, Napi::Function) { settle(env); }) == napi_ok) channel_.Release();
  }

  void settle(Napi::Env env) {
    if (result_) deferred_.Resolve(toJs(env, *result_));
    else deferred_.Reject(Napi::Error::New(env, failure_).Value());
  }

  Work work_;
  Napi::Promise::Deferred deferred_;
  std::optional<std::invoke_result_t<Work&>> result_;
  std::string failure_;
  // Node frees the channel when its JavaScript thread ends, whoever still holds it.
  Napi::ThreadSafeFunction channel_;
  std::mutex mutex_;
  std::atomic<bool> isAwaited_ = true;
};

}  // namespace tilewright
