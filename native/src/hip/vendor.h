#pragma once

#include "driver.h"

namespace tilewright::hip {

std::shared_ptr<Compiler> openCompiler(const Strings& libraries);

inline constexpr Vendor vendor{openCompiler, nullptr};

}  // namespace tilewright::hip
