#include "pipeline/features/edge_uet/hello_protocol.hpp"

#include <utility>

namespace weft::edge {
namespace {

using namespace std::chrono_literals;

constexpr uet::Pds greeting{.type = uet::PdsType::uud, .next = uet::NextHeader::medium_request};
/// This time is longer than any port's delay, there and back.
constexpr Duration longest_round_trip = 60s;

}  // namespace

[[gnu::noinline]] void HelloProtocol::greet(UetLink& link, PeerId peer, const uet::PathChooser& paths, Time now) {
  constexpr Duration longest_interval = 250ms;
  // Every path of the last round may be dead, while others work.
  if (std::exchange(awaits_welcome_, true)) first_path_ += paths_tried;
  for (unsigned index = 0; index < paths_tried; ++index) {
    const uet::Ses hello{.opcode = uet::Opcode::tunnel_hello,
                         .last = true,
                         .first = true,
                         .job = link.overlay().incarnation & Vni::highest,
                         .process = link.shard,
                         .resource = static_cast<std::uint16_t>(index),
                         .match_bits = static_cast<std::uint64_t>(now.time_since_epoch().count())};
    link.send(peer, {greeting, hello, paths.fixed(first_path_ + index)}, now);
  }
  interval_ =
      std::clamp(2 * interval_, std::max<Duration>(100us, link.layout.qos.slack.reaction / 4), longest_interval);
  next_round_ = now + interval_;
}

HelloProtocol::News HelloProtocol::on_welcome(const uet::Ses& welcome, Time now) {
  const Time sent_at{Duration{static_cast<std::int64_t>(welcome.match_bits)}};
  if (welcome.resource >= paths_tried || sent_at > now || sent_at < now - longest_round_trip) return News::none;
  const bool restarted = has_met() && welcome.initiator != incarnation_;
  if (restarted || !has_met()) {
    constexpr std::uint64_t longest_uptime = std::uint64_t{1} << 59;
    const Time born_by = now - Duration{std::min(welcome.buffer_offset, longest_uptime)};
    if (restarted && born_by <= born_by_) return News::none;  // a late answer from an earlier incarnation
    born_by_ = born_by;
    incarnation_ = welcome.initiator;
  }
  awaits_welcome_ = false;
  answered_for_ = std::max(answered_for_, sent_at);
  // A path can get longer, but one late answer says more about a scheduler than about the path.
  Duration& least = round_trips_[welcome.resource];
  least = least == Duration{} ? now - sent_at : std::min(now - sent_at, least + least / 4);
  return restarted ? News::restarted : News::same_peer;
}

uet::Outgoing welcome_for(const uet::Received& hello, std::uint32_t incarnation, Duration uptime) {
  uet::Outgoing welcome{greeting, hello.ses, hello.entropy};
  welcome.ses.opcode = uet::Opcode::tunnel_welcome;
  welcome.ses.initiator = incarnation;
  welcome.ses.buffer_offset = static_cast<std::uint64_t>(uptime.count());
  return welcome;
}

}  // namespace weft::edge
