#pragma once

#include "base/wire.hpp"

namespace weft::verbs {

/// Puts a handler in front of the program's own for SIGSEGV and SIGBUS, once. It passes on all faults but those of
/// guarded_copy().
void install_copy_guard();

/// Copies to or from a program's memory, and returns false if that is gone. The last byte is written last, since
/// programs watch it to see a write arrive.
bool guarded_copy(std::uint8_t* to, ByteView from);

}  // namespace weft::verbs
