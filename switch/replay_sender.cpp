#include "switch/replay_sender.hpp"

#include <algorithm>
#include <utility>

namespace weft {

void ReplaySender::add_source(std::unique_ptr<FrameSource> source) {
  inputs_.push_back({std::move(source), {}});
  read_from(inputs_.size() - 1);
}

void ReplaySender::read_from(std::size_t input) {
  auto& [source, upcoming] = inputs_[input];
  upcoming = source->next();
  if (upcoming) by_time_.emplace(upcoming->time, input);
}

void ReplaySender::on_pause_frame(const PfcFrame& frame, Time now) {
  // The switch sees the effect once the pause has gone down the cable and the last frame has come back up it.
  const Duration round_trip =
      port_.speed ? wire_size(min_frame_size) / *port_.speed + 2 * propagation_delay(port_.cable) : Duration{};
  pauses_on_the_way_.emplace_back(now + round_trip, frame);
}

void ReplaySender::take_pauses(Time now) {
  for (; !pauses_on_the_way_.empty() && pauses_on_the_way_.front().first <= now; pauses_on_the_way_.pop_front()) {
    const auto& [heard, frame] = pauses_on_the_way_.front();
    for (const Priority priority : frame.enabled) {
      paused_until_[priority] = heard + pause_time(frame.quanta[priority], port_.nominal_speed);
    }
  }
}

Priority ReplaySender::classify(TimedFrame& frame) const {
  const auto* ethernet = header_in<EthernetHeader>(frame.bytes);
  if (ethernet == nullptr) return 0;
  if (ethernet->type == ether_type::mac_control) return control_queue;
  const auto* tag = ethernet->type == ether_type::vlan ? header_in<VlanTag>(frame.bytes, ethernet_size) : nullptr;
  if (tag == nullptr) return port_.classify(IpView::in_untagged(frame.bytes), 0);
  const ByteSpan payload = ByteSpan{frame.bytes}.subspan(ethernet_size + sizeof(VlanTag));
  return port_.classify(IpView::at(payload, tag->type), tag->control >> VlanTag::pcp_shift);
}

std::optional<Priority> ReplaySender::next_ready(Time now) {
  while (true) {
    std::optional<Priority> oldest;
    for (Priority queue = 0; queue <= control_queue; ++queue) {
      if (waiting_[queue].empty() || paused_until_[queue] > now) continue;
      if (!oldest || waiting_[queue].front().order < waiting_[*oldest].front().order) oldest = queue;
    }
    if (oldest || by_time_.empty() || next_input_time() > now) return oldest;
    const std::size_t input = by_time_.top().second;
    by_time_.pop();
    TimedFrame frame = std::move(*inputs_[input].upcoming);
    read_from(input);
    const Priority queue = classify(frame);
    waiting_[queue].push_back({frames_read_++, std::move(frame)});
  }
}

std::optional<TimedFrame> ReplaySender::poll(Time now) {
  take_pauses(now);
  const std::optional<Priority> queue = link_.free_at() <= now ? next_ready(now) : std::nullopt;
  if (!queue) return std::nullopt;
  TimedFrame frame = std::move(waiting_[*queue].front().frame);
  waiting_[*queue].pop_front();
  link_.occupy(std::max(frame.bytes.size(), min_frame_size), now);
  return frame;
}

Time ReplaySender::next_deadline() const {
  Time next = next_input_time();
  for (std::size_t queue = 0; queue < waiting_.size(); ++queue) {
    if (!waiting_[queue].empty()) next = std::min(next, paused_until_[queue]);
  }
  next = std::max(next, link_.free_at());
  return pauses_on_the_way_.empty() ? next : std::min(next, pauses_on_the_way_.front().first);
}

}  // namespace weft
