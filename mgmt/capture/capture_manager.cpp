#include "mgmt/capture/capture_manager.hpp"

namespace weft {

api::Response CaptureManager::open(const CaptureRequest& request, std::optional<std::size_t> only, Calendar calendar) {
  tidy();
  if (open_.size() == max_captures)
    return api::Response::error(api::Status::unavailable, "4 captures are running, which is the most; end one");
  const std::size_t first = only.value_or(0);
  const std::size_t count = only ? 1 : switches_.size();
  const SwitchPlan& plan = *switches_[first].plan;
  const auto is_any = [](const PortConfig& port) { return lower_case(port.name) == "any"; };
  const bool takes_all =
      request.port.empty() || (lower_case(request.port) == "any" && std::ranges::none_of(plan.config.ports, is_any));

  const auto capture = std::make_shared<LiveCapture>(request, count * plan.layout.qos.shards, calendar);
  Open added{capture, {}, takes_all ? std::nullopt : std::optional{find_port(plan.config, request.port)}};
  for (std::size_t index = first; index < first + count; ++index) {
    const SwitchPlan& own = *switches_[index].plan;
    added.taps[index] = capture->add_switch(own.layout, added.port, switches_.size() > 1 ? own.config.name + "-" : "");
  }
  send_taps(open_.emplace_back(std::move(added)));
  return {.body = {}, .type = "application/x-pcapng", .stream = capture};
}

void CaptureManager::tidy() {
  for (auto next = open_.begin(); next != open_.end();) {
    const auto each = next++;
    const std::shared_ptr<LiveCapture> capture = each->capture.lock();
    const std::vector<PortConfig>& ports = switches_[each->taps.begin()->first].plan->config.ports;
    for (std::size_t port = 0; capture && port < ports.size(); ++port) {
      if (ports[port].is_vacant()) capture->forget_port(static_cast<PortId>(port));
    }
    if (capture && !(each->port && ports[*each->port].is_vacant())) continue;
    if (capture) capture->finish();
    const Open closed = std::move(*each);
    open_.erase(each);
    send_taps(closed);
  }
}

/// Sends new taps to the shards on which a capture has started or ended.
void CaptureManager::send_taps(const Open& changed) {
  for (const auto& [index, by_shard] : changed.taps) {
    for (std::size_t shard = 0; shard < by_shard.size(); ++shard) {
      Taps taps;
      for (const Open& each : open_) {
        if (each.taps.contains(index)) taps.push_back(each.taps.at(index)[shard]);
      }
      switches_[index].send_to_shard(static_cast<ShardId>(shard), std::move(taps));
    }
  }
}

}  // namespace weft
