#pragma once

#include "driver.h"

namespace tilewright::cuda {

std::shared_ptr<Compiler> openCompiler(const Strings& libraries);
std::uint32_t countCards(const Strings& libraries);
std::shared_ptr<Driver> openDriver(const Strings& libraries, std::uint32_t ordinal);

// The newest CUDA that the driver supports, as 1000 × major + 10 × minor. It does not start the driver.
std::uint32_t driverVersion(const Strings& libraries);

inline constexpr Vendor vendor{openCompiler, countCards, openDriver};

}  // namespace tilewright::cuda
