#pragma once

#include <atomic>

namespace weft::verbs {

// These functions read the loaded libraries' symbol tables as dlsym() would. The library stands in front of dlsym()
// itself, and they are also called where nothing may be allocated or locked.

/// Null unless this library exports the name.
void* own_definition(const char* name);
/// The definition of a name of libc's in the first library after this one that has it.
void* next_definition(const char* name) noexcept;

/// A function of libc's that this library stands in front of. It can be called before any constructor has run.
template <typename Function>
class NextDefinition {
 public:
  constexpr explicit NextDefinition(const char* name) : name_{name} {}

  Function* get() {
    if (found_.load(std::memory_order_relaxed) == nullptr)
      found_.store(next_definition(name_), std::memory_order_relaxed);
    return reinterpret_cast<Function*>(found_.load(std::memory_order_relaxed));
  }

 private:
  const char* name_;
  std::atomic<void*> found_ = nullptr;
};

}  // namespace weft::verbs
