#include "compile_pool.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <queue>
#include <system_error>

// Of libuv, which Node exports.
extern "C" [[gnu::weak]] int uv_tty_reset_mode();

namespace tilewright::compile_pool {
namespace {

// As libuv's threads have. A front end recurses deeply, and the default may be a quarter of this.
constexpr std::size_t stackBytes = 8 << 20;

std::size_t mostThreads() {
  const char* stated = std::getenv("UV_THREADPOOL_SIZE");
  return stated ? std::max(1, std::atoi(stated)) : 4;
}

class Pool {
 public:
  void submit(Task task) {
    const std::lock_guard lock(mutex_);
    if (threads_ <= unfinished_ && threads_ < mostThreads()) startThread();
    waiting_.push(std::move(task));
    unfinished_++;
    submitted_.notify_one();
  }

  bool isBusy() const { return unfinished_ > 0; }

 private:
  void startThread() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stackBytes);
    pthread_t thread;
    const auto start = [](void* pool) -> void* { static_cast<Pool*>(pool)->serve(); };
    const int status = pthread_create(&thread, &attributes, start, this);
    pthread_attr_destroy(&attributes);
    if (status != 0) throw std::system_error(status, std::generic_category(), "no thread can be started to compile");
    threads_++;
  }

  [[noreturn]] void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      submitted_.wait(lock, [this] { return !waiting_.empty(); });
      const Task task = std::move(waiting_.front());
      waiting_.pop();
      lock.unlock();
      task.compile();
      unfinished_--;
      task.announce();
    }
  }

  std::mutex mutex_;
  std::condition_variable submitted_;
  std::queue<Task> waiting_;
  std::size_t threads_ = 0;
  std::atomic<std::size_t> unfinished_ = 0;
};

// It is never destroyed, since its threads never end.
Pool& pool = *new Pool;

}  // namespace

void submit(Task task) { pool.submit(std::move(task)); }

void guardExit() {
#ifdef __GLIBC__  // No other C library tells a handler the status, and the vendors build for no other.
  const auto leaveIfBusy = [](int status, void*) {
    if (!pool.isBusy()) return;
    if (uv_tty_reset_mode) uv_tty_reset_mode();
    std::fflush(nullptr);
    _exit(status);
  };
  on_exit(leaveIfBusy, nullptr);
#endif
}

}  // namespace tilewright::compile_pool
