#pragma once

#include <boost/intrusive/list.hpp>

#include "net/priority.hpp"

namespace weft::nic {

/// A place in line for one kind of traffic.
template <typename Traffic>
using RoundRobinHook = boost::intrusive::list_base_hook<boost::intrusive::tag<Traffic>>;

/// For each priority, the queue pairs that have one kind of traffic to send, in the order of their turns.
template <typename Member, typename Traffic>
class RoundRobin {
 public:
  PrioritySet waiting() const { return waiting_; }

  Member& take_first(Priority priority) {
    Member& first = lines_[priority].front();
    set_waiting(first, priority, false);
    return first;
  }

  /// A member that is already waiting keeps its place.
  void set_waiting(Member& member, Priority priority, bool waits) {
    if (waits == static_cast<RoundRobinHook<Traffic>&>(member).is_linked()) return;
    Line& line = lines_[priority];
    if (waits) {
      line.push_back(member);
    } else {
      line.erase(line.iterator_to(member));
    }
    waiting_.set(priority, !line.empty());
  }

 private:
  using Line = boost::intrusive::list<Member, boost::intrusive::base_hook<RoundRobinHook<Traffic>>,
                                      boost::intrusive::constant_time_size<false>>;

  PrioritySet waiting_;
  PerPriority<Line> lines_;
};

}  // namespace weft::nic
