#pragma once

#include <utility>
#include <vector>

#include "control/update_sink.hpp"

namespace weft {

/// The events and updates that wait between a virtual switch's shards and its controller. It has no limit, so unlike a
/// live switch's mailbox it never refuses an event.
struct VirtualMailbox final : EventSink, UpdateSink {
  using Updates = std::vector<std::pair<ShardId, Update>>;

  bool post(Event event) override {
    events.push_back(std::move(event));
    return true;
  }
  void send(ShardId shard, Update update) override {
    (is_controller_lent ? withheld : updates).emplace_back(shard, std::move(update));
  }
  bool empty() const { return events.empty() && updates.empty(); }

  std::vector<Event> events;
  Updates updates;
  Updates withheld;  // what the controller has sent while it was lent; only the borrower's thread adds to it
  bool is_controller_lent = false;
};

}  // namespace weft
