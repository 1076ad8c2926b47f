#include "verbs/abi/next_definition.hpp"

#include <link.h>

#include <cstdint>

namespace weft::verbs {
namespace {

/// strcmp() may be a sanitiser's, which is not ready when its runtime first calls dlsym().
bool is_same_name(const char* one, const char* other) {
  for (; *one == *other; ++one, ++other) {
    if (*one == '\0') return true;
  }
  return false;
}

template <typename Table>
const Table* table_of(const link_map& library, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    // The loader leaves offsets in a dynamic section that is read-only.
    const ElfW(Addr) place = entry->d_un.d_ptr;
    if (entry->d_tag == tag)
      return reinterpret_cast<const Table*>(place < library.l_addr ? library.l_addr + place : place);
  }
  return nullptr;
}

/// Looks in the library's GNU hash table: four words, a Bloom filter, the buckets, and each symbol's hash, whose lowest
/// bit ends a bucket's chain.
void* definition_in(const link_map& library, const char* name) {
  const auto* const table = table_of<std::uint32_t>(library, DT_GNU_HASH);
  if (table == nullptr) return nullptr;
  const std::uint32_t bucket_count = table[0];
  const std::uint32_t first_hashed = table[1];
  const std::uint32_t* const buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
  std::uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter) hash = hash * 33 + static_cast<unsigned char>(*letter);

  const auto* const symbols = table_of<ElfW(Sym)>(library, DT_SYMTAB);
  const auto* const names = table_of<char>(library, DT_STRTAB);
  for (std::uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
    const ElfW(Sym)& symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF && is_same_name(names + symbol.st_name, name))
      return reinterpret_cast<void*>(library.l_addr + symbol.st_value);
    if ((buckets[bucket_count + index - first_hashed] & 1) != 0) break;
  }
  return nullptr;
}

const link_map& own_library() {
  const link_map* library = _r_debug.r_map;
  while (library->l_ld != _DYNAMIC) library = library->l_next;
  return *library;
}

}  // namespace

void* own_definition(const char* name) { return definition_in(own_library(), name); }

void* next_definition(const char* name) noexcept {
  for (const link_map* library = own_library().l_next; library != nullptr; library = library->l_next) {
    if (void* const found = definition_in(*library, name)) return found;
  }
  return nullptr;
}

}  // namespace weft::verbs
