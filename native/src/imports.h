// A shared library calls the C library through its global offset table. An entry that is rewritten there sends that
// library's calls elsewhere, and nobody else's.

#pragma once

#include <map>
#include <string_view>

namespace tilewright {

// Functions of ours, by the name of the one that each stands in for.
using Replacements = std::map<std::string_view, void*>;

// Redirects what a library imports, and what each library that it needs does. `handle` is from `dlopen`.
void redirectImports(void* handle, const Replacements&);

}  // namespace tilewright
