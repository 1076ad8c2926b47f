#include "transport/roce/scatter.hpp"

#include <algorithm>
#include <limits>

namespace weft::roce {
namespace {

/// Calls `copy(key, address, piece)` for each piece of `bytes` that falls in one extent.
template <typename Span, typename Copy>
bool each_piece(Extents extents, std::uint64_t offset, Span bytes, Copy copy) {
  for (const Extent& extent : extents) {
    if (bytes.empty()) break;
    if (offset >= extent.length) {
      offset -= extent.length;
      continue;
    }
    const std::size_t size = std::min<std::uint64_t>(extent.length - offset, bytes.size());
    if (!copy(extent.key, extent.address + offset, bytes.first(size))) return false;
    bytes = bytes.subspan(size);
    offset = 0;
  }
  return bytes.empty();
}

}  // namespace

std::uint64_t length_of(Extents extents) {
  std::uint64_t length = 0;
  for (const Extent& extent : extents) length += extent.length;
  return length;
}

bool all_allow(const Memory& memory, Extents extents, Access access) {
  return start_allows(memory, extents, std::numeric_limits<std::uint64_t>::max(), access);
}

bool start_allows(const Memory& memory, Extents extents, std::uint64_t length, Access access) {
  for (Extent extent : extents) {
    extent.length = static_cast<std::uint32_t>(std::min<std::uint64_t>(extent.length, length));
    if (extent.length > 0 && !memory.allows(extent, access)) return false;
    length -= extent.length;
  }
  return true;
}

bool gather(Memory& memory, Extents extents, std::uint64_t offset, ByteSpan into) {
  return each_piece(extents, offset, into, [&](std::uint32_t key, std::uint64_t address, ByteSpan piece) {
    return memory.read(key, address, piece);
  });
}

bool scatter(Memory& memory, Extents extents, std::uint64_t offset, ByteView from) {
  return each_piece(extents, offset, from, [&](std::uint32_t key, std::uint64_t address, ByteView piece) {
    return memory.write(key, address, piece);
  });
}

}  // namespace weft::roce
