#include "lab/sim/placements.hpp"

namespace weft::lab {

bool Placements::add(std::uint32_t key, std::uint64_t address, Bytes size) {
  if (size == Bytes{}) return true;
  const Place begin{key, address};
  Place end{key, address + static_cast<std::uint64_t>(size.count)};
  const auto after = runs_.lower_bound(end);
  const auto before = after == runs_.begin() ? runs_.end() : std::prev(after);
  if (before != runs_.end() && before->second > begin) return false;
  if (after != runs_.end() && after->first == end) end = runs_.extract(after).mapped();
  (before != runs_.end() && before->second == begin ? before->second : runs_[begin]) = end;
  return true;
}

}  // namespace weft::lab
