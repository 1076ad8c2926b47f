#pragma once

#include <cstdint>
#include <span>

#include "transport/roce/work.hpp"

// Treats a list of extents as one run of bytes.
namespace weft::roce {

using Extents = std::span<const Extent>;

std::uint64_t length_of(Extents extents);

/// An empty extent needs no key.
bool all_allow(const Memory& memory, Extents extents, Access access);
/// Checks only the first `length` bytes of the extents.
bool start_allows(const Memory& memory, Extents extents, std::uint64_t length, Access access);

// These functions fail when the extents are too short or the memory has gone.
bool gather(Memory& memory, Extents extents, std::uint64_t offset, ByteSpan into);
bool scatter(Memory& memory, Extents extents, std::uint64_t offset, ByteView from);

/// Scatters a packet's payload. There is nothing to do when only its headers are at hand.
inline bool place_payload(Memory& memory, Extents extents, std::uint64_t offset, const Received& packet) {
  return packet.payload == nullptr || scatter(memory, extents, offset, {packet.payload, packet.payload_size});
}

}  // namespace weft::roce
