#pragma once

#include <optional>

#include "control/update_sink.hpp"

namespace weft {

/// Passes updates on to the shards, except while a plan is changing. The shards are then about to get whole new tables,
/// so updates to tables are left out, and the others wait to follow the new tables.
class UpdateRelay final : public UpdateSink {
 public:
  explicit UpdateRelay(UpdateSink& shards) : shards_{shards} {}

  void send(ShardId shard, Update update) override {
    if (!kept_) return shards_.send(shard, std::move(update));
    if (std::holds_alternative<LinkChange>(update) || std::holds_alternative<Inject>(update) ||
        std::holds_alternative<Discard>(update))
      kept_->emplace_back(shard, std::move(update));
  }

  void hold() { kept_.emplace(); }
  void resume_with(std::size_t shards, const Replan::Parts& replan) {
    for (std::size_t shard = 0; shard < shards; ++shard)
      shards_.send(static_cast<ShardId>(shard), Replan{std::make_unique<Replan::Parts>(replan)});
    for (auto& [shard, update] : *kept_) shards_.send(shard, std::move(update));
    kept_.reset();
  }

 private:
  UpdateSink& shards_;
  std::optional<std::vector<std::pair<ShardId, Update>>> kept_;
};

}  // namespace weft
