#pragma once

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

namespace weft::evpn {

/// The addresses or prefixes whose claims must be weighed again, given out in batches that suit one turn of the control
/// thread.
template <typename Subject>
class Backlog {
 public:
  void add(const Subject& subject) { changed_.push_back(subject); }
  /// However often it is called during one pass through all the subjects, only one more follows.
  void add_all() { wants_pass_ = true; }

  bool empty() const { return !has_changes() && !wants_pass_ && rest_of_pass_.empty(); }
  /// Whether any that add() was given is left.
  bool has_changes() const { return !changed_.empty(); }

  /// Those that add() was given come first. `claims` is a map from every subject.
  std::vector<Subject> take_batch(const auto& claims) {
    if (rest_of_pass_.empty() && std::exchange(wants_pass_, false)) {
      for (const auto& entry : claims) rest_of_pass_.push_back(entry.first);
    }
    std::vector<Subject> batch;
    for (std::deque<Subject>* source : {&changed_, &rest_of_pass_}) {
      const auto end = source->begin() + std::min(std::ssize(*source), max_per_turn);
      batch.insert(batch.end(), source->begin(), end);
      source->erase(source->begin(), end);
    }
    return batch;
  }

 private:
  static constexpr std::ptrdiff_t max_per_turn = 16'384;  // of each kind

  std::deque<Subject> changed_;
  std::deque<Subject> rest_of_pass_;
  bool wants_pass_ = false;
};

}  // namespace weft::evpn
