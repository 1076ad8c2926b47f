#include "verbs/device/queue_pair_table.hpp"

#include <random>

#include "verbs/device/queue_pair.hpp"

namespace weft::verbs {

QueuePairTable::QueuePairTable(Link& link)
    : link_{link}, last_number_{static_cast<std::uint16_t>(std::random_device{}())} {}

/// A number is used again as late as can be, so that a late packet finds no new owner.
roce::QpNumber QueuePairTable::add(QueuePair& qp) {
  require(by_number_.size() < max_queue_pairs, ENOMEM);
  while (true) {
    const roce::QpNumber number = first_qp_of(link_.slot()) | ++last_number_;
    if (by_number_.emplace(number, &qp).second) return number;
  }
}

QueuePair* QueuePairTable::find(roce::QpNumber number) const {
  const auto found = by_number_.find(number);
  return found != by_number_.end() ? found->second : nullptr;
}

/// A program may end without warning, so its hub hears of traffic soon. Many queue pairs take longer to go through.
Time QueuePairTable::next_report() const {
  using namespace std::chrono_literals;
  constexpr Duration idle_interval = 50ms;
  const Duration after_traffic = std::max<Duration>(5ms, 5us * std::ssize(by_number_));
  return last_report_ + (has_unreported_traffic_ ? after_traffic : std::max(after_traffic, idle_interval));
}

void QueuePairTable::report(Time wall) {
  last_report_ = wall;
  has_unreported_traffic_ = !link_.send_reports();
  if (has_unreported_traffic_) return;
  for (const auto& [number, qp] : by_number_) qp->report();
}

void QueuePairTable::fail_all() {
  for (const auto& [number, qp] : by_number_) qp->fail();
}

}  // namespace weft::verbs
