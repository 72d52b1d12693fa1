// The tables are those of the System V ABI, "Dynamic Linking". x86-64 and AArch64 have only relocations with addends.

#include "imports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <set>
#include <span>
#include <system_error>
#include <vector>

namespace tilewright {
namespace {

class LoadedObject {
 public:
  explicit LoadedObject(void* handle) {
    if (dlinfo(handle, RTLD_DI_LINKMAP, &map_) != 0) throw std::runtime_error(dlerror());
  }

  std::vector<const char*> needed() const {
    std::vector<const char*> names;
    for (const auto* entry = map_->l_ld; entry->d_tag != DT_NULL; entry++) {
      if (entry->d_tag == DT_NEEDED) names.push_back(table<char>(DT_STRTAB) + entry->d_un.d_val);
    }
    return names;
  }

  void redirect(const Replacements& replacements) const {
    const auto* symbols = table<Elf64_Sym>(DT_SYMTAB);
    const char* names = table<char>(DT_STRTAB);
    for (const auto relocations : {relocationsIn(DT_JMPREL, DT_PLTRELSZ), relocationsIn(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& relocation : relocations) {
        const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
        const auto found = replacements.find(names + symbol.st_name);
        if (symbol.st_shndx == SHN_UNDEF && found != replacements.end()) {
          overwrite(map_->l_addr + relocation.r_offset, found->second);
        }
      }
    }
  }

 private:
  Elf64_Xword valueOf(Elf64_Sxword tag) const {
    for (const auto* entry = map_->l_ld; entry->d_tag != DT_NULL; entry++) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  // The loader has turned these offsets into addresses, unless the dynamic section is read-only.
  template <typename Entry>
  const Entry* table(Elf64_Sxword tag) const {
    const Elf64_Addr place = valueOf(tag);
    return reinterpret_cast<const Entry*>(place < map_->l_addr ? map_->l_addr + place : place);
  }

  std::span<const Elf64_Rela> relocationsIn(Elf64_Sxword tag, Elf64_Sxword sizeTag) const {
    return {table<Elf64_Rela>(tag), valueOf(sizeTag) / sizeof(Elf64_Rela)};
  }

  // The page stays writable, since entries that are bound lazily may share it.
  static void overwrite(Elf64_Addr slot, void* function) {
    const Elf64_Addr pageBytes = sysconf(_SC_PAGESIZE);
    if (mprotect(reinterpret_cast<void*>(slot - slot % pageBytes), pageBytes, PROT_READ | PROT_WRITE) != 0) {
      throw std::system_error(errno, std::generic_category(), "a library's imports cannot be redirected");
    }
    *reinterpret_cast<void**>(slot) = function;
  }

  link_map* map_ = nullptr;
};

// Adds a library and all that it needs, but for what is there already, and gives those that it added.
std::vector<void*> addWithNeeded(void* handle, std::set<void*>& seen) {
  if (!handle || !seen.insert(handle).second) return {};
  std::vector<void*> added{handle};
  for (const char* name : LoadedObject(handle).needed()) {
    for (void* each : addWithNeeded(dlopen(name, RTLD_LAZY | RTLD_NOLOAD), seen)) added.push_back(each);
  }
  return added;
}

}  // namespace

void redirectImports(void* handle, const Replacements& replacements) {
  // What Node itself needs, such as the C++ library, serves the whole process.
  std::set<void*> seen;
  addWithNeeded(dlopen(nullptr, RTLD_LAZY), seen);
  for (void* each : addWithNeeded(handle, seen)) LoadedObject(each).redirect(replacements);
}

}  // namespace tilewright
