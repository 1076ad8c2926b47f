#pragma once

#include <cerrno>
#include <cstdint>
#include <system_error>

// What the device allows, and how it refuses the rest.
namespace weft::verbs {

inline constexpr std::uint32_t max_queue_pairs = 16'384;
inline constexpr std::uint32_t max_objects = 65'535;  // the limit for each other kind of object
inline constexpr std::uint32_t max_requests = 32'768;
inline constexpr std::uint32_t max_extents = 32;
inline constexpr std::uint32_t max_inline = 1024;
inline constexpr std::uint32_t max_completions = (1 << 22) - 1;
inline constexpr std::uint8_t max_reads = 128;
inline constexpr std::uint8_t the_port = 1;

[[noreturn]] inline void refuse(int error) { throw std::system_error{error, std::generic_category()}; }

inline void require(bool condition, int error = EINVAL) {
  if (!condition) refuse(error);
}

}  // namespace weft::verbs
