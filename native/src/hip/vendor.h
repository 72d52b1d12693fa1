#pragma once

#include "driver.h"

namespace tilewright::hip {

std::shared_ptr<Compiler> openCompiler(const Strings& libraries);
std::uint32_t countCards(const Strings& libraries);
std::shared_ptr<Driver> openDriver(const Strings& libraries, std::uint32_t ordinal);

inline constexpr Vendor vendor{openCompiler, countCards, openDriver};

}  // namespace tilewright::hip
