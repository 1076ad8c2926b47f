#pragma once

#include <stdexcept>

namespace weft {

/// Something a user wrote or named is wrong. The message gives the cause and the likely fix.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace weft
