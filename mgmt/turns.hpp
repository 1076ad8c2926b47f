#pragma once

#include <algorithm>
#include <functional>
#include <optional>

namespace weft {

/// How a request gets at a controller. Live, requests have a thread of their own, and the control thread does their
/// work a short turn at a time, between its own. On the virtual clock there is one thread, and work is simply done.
///
/// The plan needs no turn, since only the requests' thread changes it. Any table may change between two turns.
class Turns {
 public:
  /// Returns when the work is done, and throws what that does.
  using Runner = std::function<void(const std::function<void()>&)>;

  Turns() = default;
  explicit Turns(Runner runner) : runner_{std::move(runner)} {}

  void take(const std::function<void()>& work) const { runner_ ? runner_(work) : work(); }

  auto fetch(auto read) const {
    std::optional<decltype(read())> value;
    take([&] { value.emplace(read()); });
    return std::move(*value);
  }

  /// Takes turns for as long as `step` returns true.
  void repeat(const std::function<bool()>& step) const {
    while (fetch(step)) {
    }
  }

  void for_each_index(std::size_t count, std::size_t per_turn, const std::function<void(std::size_t)>& visit) const {
    for (std::size_t first = 0; first < count; first += per_turn) {
      take([&] {
        for (std::size_t index = first; index < std::min(first + per_turn, count); ++index) visit(index);
      });
    }
  }

  /// For an ordered map.
  template <typename Map>
  void for_each_entry(const Map& map, std::size_t per_turn, auto visit) const {
    std::optional<typename Map::key_type> next;
    repeat([&] {
      auto entry = next ? map.lower_bound(*next) : map.begin();
      for (std::size_t done = 0; done < per_turn && entry != map.end(); ++done) visit(*entry++);
      if (entry != map.end()) next = entry->first;
      return entry != map.end();
    });
  }

 private:
  Runner runner_;
};

}  // namespace weft
