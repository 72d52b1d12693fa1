// The threads that compile. Node's own pool would not do: `process.exit` waits until all that is queued there has run.

#pragma once

#include <functional>

namespace tilewright::compile_pool {

// Neither step may throw.
struct Task {
  std::function<void()> compile;
  // By then the task counts as finished, so an exit that follows from it is an ordinary one.
  std::function<void()> announce;
};

// Runs the task on one of as many threads as Node's pool has. The process may end without waiting for it.
void submit(Task);

// An exit runs the destructors of the compilers' globals, and a compile that is under way would then crash. Call this once a
// compiler has been opened: such an exit then skips the handlers that have been registered so far.
void guardExit();

}  // namespace tilewright::compile_pool
