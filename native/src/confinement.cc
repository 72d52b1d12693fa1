#include "confinement.h"

#include <signal.h>

#include "imports.h"

namespace tilewright {
namespace {

// Each answers as the real one would, and changes nothing.

int readAction(int number, const struct sigaction*, struct sigaction* current) {
  return sigaction(number, nullptr, current);
}

sighandler_t readHandler(int number, sighandler_t) {
  struct sigaction current;
  return sigaction(number, nullptr, &current) == 0 ? current.sa_handler : SIG_ERR;
}

int readSignalStack(const stack_t*, stack_t* current) { return sigaltstack(nullptr, current); }

// One that was added during a compile would run before the guard of compile_pool.cc, and destroy what is in use.
int dropExitHandler(void (*)(void*), void*, void*) { return 0; }

}  // namespace

void confine(const Library& library) {
  redirectImports(library.handle(), {{"sigaction", reinterpret_cast<void*>(readAction)},
                                     {"signal", reinterpret_cast<void*>(readHandler)},
                                     {"__sysv_signal", reinterpret_cast<void*>(readHandler)},
                                     {"sigaltstack", reinterpret_cast<void*>(readSignalStack)},
                                     {"__cxa_atexit", reinterpret_cast<void*>(dropExitHandler)}});
}

}  // namespace tilewright
