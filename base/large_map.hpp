#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "base/table_allocator.hpp"

namespace weft {

/// A control-plane hash map that may grow to millions of entries, and so wants hugepages.
template <typename Key, typename Value, typename Hash>
using LargeMap =
    boost::unordered_flat_map<Key, Value, Hash, std::equal_to<>, TableAllocator<std::pair<const Key, Value>>>;

}  // namespace weft
