#pragma once

#include <algorithm>
#include <functional>
#include <optional>

namespace weft {

/// Runs a request's work on the thread that owns a controller. Live, requests have a thread of their own, and the
/// control thread does their work a short slice at a time, between its own. On the virtual clock there is one thread,
/// and work is simply done.
///
/// A request may read the plan directly, since only the requests' thread changes it. Any table may change between two
/// slices.
class SlicedExecutor {
 public:
  /// Does one slice of work on the other thread. It returns when the work is done, and throws what the work throws.
  using Runner = std::function<void(const std::function<void()>&)>;

  SlicedExecutor() = default;
  explicit SlicedExecutor(Runner runner) : runner_{std::move(runner)} {}

  void run(const std::function<void()>& work) const {
    if (!runner_) return work();
    runner_(work);
  }

  auto fetch(auto read) const {
    std::optional<decltype(read())> value;
    run([&] { value.emplace(read()); });
    return std::move(*value);
  }

  /// Runs slices for as long as `step` returns true.
  void repeat(const std::function<bool()>& step) const {
    while (fetch(step)) {
    }
  }

  void for_each_index(std::size_t count, std::size_t per_slice, const std::function<void(std::size_t)>& visit) const {
    for (std::size_t first = 0; first < count; first += per_slice) {
      run([&] {
        for (std::size_t index = first; index < std::min(first + per_slice, count); ++index) visit(index);
      });
    }
  }

  /// Visits each entry of an ordered map, which may change between slices.
  template <typename Map>
  void for_each_entry(const Map& map, std::size_t per_slice, auto visit) const {
    std::optional<typename Map::key_type> next;
    repeat([&] {
      auto entry = next ? map.lower_bound(*next) : map.begin();
      for (std::size_t done = 0; done < per_slice && entry != map.end(); ++done) visit(*entry++);
      if (entry != map.end()) next = entry->first;
      return entry != map.end();
    });
  }

 private:
  Runner runner_;
};

}  // namespace weft
