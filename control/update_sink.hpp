#pragma once

#include "pipeline/messages.hpp"

namespace weft {

/// Carries updates to the shards, in order for each. It may delay one, but never loses one.
class UpdateSink {
 public:
  virtual ~UpdateSink() = default;
  virtual void send(ShardId shard, Update update) = 0;

  template <typename Change>
  void send_to_all(std::size_t shards, const Change& change) {
    for (std::size_t shard = 0; shard < shards; ++shard) send(static_cast<ShardId>(shard), Update{change});
  }
};

}  // namespace weft
