#pragma once

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

namespace weft::evpn {

/// The addresses or prefixes whose best route must be chosen again. They are given out in batches that do not hold up
/// the control thread.
template <typename Subject>
class WorkQueue {
 public:
  void add(const Subject& subject) { changed_.push_back(subject); }
  /// Queues a pass through all the subjects. However often this is called during one pass, only one more follows.
  void add_all() { wants_pass_ = true; }

  bool empty() const { return !has_changes() && !wants_pass_ && rest_of_pass_.empty(); }
  /// Whether any subject that add() was given is left.
  bool has_changes() const { return !changed_.empty(); }

  /// The next batch, in which the subjects given to add() come first. `routes` is a map from every subject.
  std::vector<Subject> take_batch(const auto& routes) {
    if (rest_of_pass_.empty() && std::exchange(wants_pass_, false)) {
      for (const auto& entry : routes) rest_of_pass_.push_back(entry.first);
    }
    std::vector<Subject> batch;
    for (std::deque<Subject>* source : {&changed_, &rest_of_pass_}) {
      const auto end = source->begin() + std::min(std::ssize(*source), max_per_batch);
      batch.insert(batch.end(), source->begin(), end);
      source->erase(source->begin(), end);
    }
    return batch;
  }

 private:
  static constexpr std::ptrdiff_t max_per_batch = 16'384;  // of changed subjects, and again of a pass

  std::deque<Subject> changed_;
  std::deque<Subject> rest_of_pass_;
  bool wants_pass_ = false;
};

}  // namespace weft::evpn
