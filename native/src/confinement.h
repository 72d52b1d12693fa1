// The vendors' compilers began as programs, and still act as if the process were theirs.
//
// - NVRTC's front end takes SIGINT and SIGTERM for its first compile. It gives them back through `signal`, without the
//   SA_RESETHAND that Node's handler counts on when it raises the signal again, and so that handler runs for ever.
// - LLVM, under hipRTC, takes fifteen signals, SIGSEGV among them. Around each of its steps comgr saves and restores them,
//   which undoes whatever the program has installed meanwhile.
//
// So they are never allowed to change one.

#pragma once

#include "library.h"

namespace tilewright {

// From now on the library, and those that it needs, can change no signal's action and can add no exit handler.
void confine(const Library&);

}  // namespace tilewright
