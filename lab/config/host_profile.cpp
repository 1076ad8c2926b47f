#include "lab/config/host_profile.hpp"

#include <bit>

#include "config/sections/congestion.hpp"
#include "config/sections/overlay.hpp"
#include "config/switch_types.hpp"
#include "lab/config/entries.hpp"
#include "transport/uet/sender_settings.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

/// The keys whose defaults, or whose very use, depend on the transport and the congestion scheme.
struct HostEntry {
  keys::Given<unsigned> dscp;
  keys::Given<bool> ecn;
  keys::Given<uet::Spraying> paths;
  keys::Given<bool> recycles_every_path;
  keys::Given<bool> in_order;
  std::optional<Duration> timeout;
  std::optional<std::uint8_t> retries;
  keys::Given<std::uint16_t> ack_every;
  keys::Given<keys::OnOff<Duration>> out_of_order;
  keys::Deferred congestion;
  keys::Given<std::uint16_t> pkey;
};

constexpr Duration default_reorder_wait = 1ms;

keys::Type<std::uint32_t> rdma_mtu_type() {
  const auto reader = [](const Setting& mtu) {
    const std::int64_t size = mtu.parse(parse_bytes).count;
    if (size < 256 || size > 4096 || !std::has_single_bit(static_cast<std::uint64_t>(size))) {
      mtu.fail(quote(mtu.scalar) + " is not an RDMA MTU; use 256, 512, 1024, 2048 or 4096");
    }
    return static_cast<std::uint32_t>(size);
  };
  return {keys::Shape::scalar("256, 512, 1024, 2048 or 4096"), reader, [](std::uint32_t mtu) { return mtu; }};
}

void refuse_any_of(std::initializer_list<const Setting*> settings, const std::string& cause) {
  for (const Setting* setting : settings) {
    if (setting != nullptr) setting->fail(cause);
  }
}

void set_up_uet_host(const HostEntry& entry, HostProfile& profile) {
  refuse_any_of({entry.dscp.setting, entry.ecn.setting, entry.ack_every.setting, entry.out_of_order.setting},
                "this is for RoCE hosts; remove it, or use transport: roce");
  profile.in_order = entry.in_order.value_or(false);
  profile.spraying = entry.paths.value_or(profile.in_order ? uet::Spraying::single : uet::Spraying::reps);
  if (profile.in_order && profile.spraying != uet::Spraying::single)
    entry.paths.fail("rod keeps to one path; remove this, or use rud");
  profile.recycles_every_path = entry.recycles_every_path.value_or(profile.recycles_every_path);
  profile.traffic_class = TrafficClass::of(uet::dscp::trimmable, Ecn::ect0);
  profile.reliability.timeout = entry.timeout.value_or(Duration{});
  profile.reliability.retries = entry.retries.value_or(uet::SenderSettings{}.retries);
}

void set_up_roce_host(const HostEntry& entry, HostProfile& profile) {
  if (entry.paths && *entry.paths != uet::Spraying::single) {
    entry.paths.fail(
        "a RoCE host keeps to one path; add transport: uet, or let the switches spray with balance: adaptive");
  }
  refuse_any_of({entry.recycles_every_path.setting, entry.in_order.setting}, "this is UET's; add transport: uet");
  const Needs needs = profile.congestion->needs();
  nic::Reliability& reliability = profile.reliability;
  reliability.timeout = entry.timeout.value_or(reliability.timeout);
  reliability.retries = entry.retries.value_or(reliability.retries);
  // A window of one round trip stays full only if every packet is acknowledged.
  reliability.ack_every = entry.ack_every.value_or(needs.has(Need::acks) ? 1 : reliability.ack_every);
  if (entry.out_of_order && entry.out_of_order->on) {
    reliability.reorder_wait = entry.out_of_order->value.value_or(default_reorder_wait);
  }
  const Ecn ecn = entry.ecn.value_or(needs.has_ecn()) ? Ecn::ect0 : Ecn::not_ect;
  profile.traffic_class = TrafficClass::of(entry.dscp.value_or(roce::usual_dscp), ecn);
}

/// An InfiniBand NIC places packets as they come, so only a gap that is about to time out is taken for a loss.
void set_up_infiniband_host(const HostEntry& entry, HostProfile& profile) {
  set_up_roce_host(entry, profile);
  if (!entry.out_of_order || (entry.out_of_order->on && !entry.out_of_order->value)) {
    profile.reliability.reorder_wait = profile.reliability.timeout / 2;
  }
  profile.reliability.max_early = 1U << 22;
  if (entry.pkey) profile.partition = entry.pkey;
}

std::unique_ptr<CongestionScheme> read_host_congestion(const keys::Deferred& given, Transport transport, Rate speed) {
  const char* default_name = std::array{"dcqcn", "nscc", "none"}.at(static_cast<std::size_t>(transport));
  Setting congestion{Setting::Kind::map, {}, {}, {Setting::argument("hosts", default_name)}, {}};
  congestion.children[0].key = "name";
  if (given) {
    congestion.origin = given->origin;
    congestion.merge(*given);
  }
  const CongestionPlace place = transport == Transport::uet ? CongestionPlace::uet_host : CongestionPlace::roce_host;
  return read_congestion_for(place, congestion, speed);
}

}  // namespace

const keys::Table& host_keys() {
  using namespace keys;
  constexpr nic::Reliability roce_defaults;
  static const Table table{
      "A host",
      {
          key("rdma_mtu", &nic::Reliability::mtu, rdma_mtu_type(),
              "The payload bytes in a packet. A flow uses the smaller of its two hosts' values"),
          key("dscp", &HostEntry::dscp, Integer{0, dscp_count - 1},
              "Not for UET: the DSCP of data. Its priority is the one that the host's switch gives it")
              .by_default(std::to_string(roce::usual_dscp)),
          key("ecn", &HostEntry::ecn, boolean(), "Not for UET: whether data is sent ECN-capable, as ECT(0)")
              .by_default("`true` if the congestion scheme listens to marks"),
          key("paths", &HostEntry::paths, spraying_type(), "For UET: how packets are sprayed over paths")
              .by_default("`reps`; with `delivery: rod`, `single`"),
          key("recycle", &HostEntry::recycles_every_path, choice<bool>({"echoed", "all"}),
              "For UET: which acknowledged packets' paths REPS uses again")
              .by_default("`all`"),
          key("delivery", &HostEntry::in_order, choice<bool>({"rud", "rod"}),
              "For UET: unordered or ordered delivery. `rod` keeps to one path until that falls silent")
              .by_default("`rud`"),
          key("pfc", &HostProfile::obeys_pause, boolean(), "Whether the host obeys and sends pause frames"),
          key("timeout", &HostEntry::timeout, duration(1us, 10s),
              "The retransmission timeout, which a lost last packet costs. Under UET it is only the shortest timeout")
              .by_default(to_text(roce_defaults.timeout) + "; under UET none"),
          key("retries", &HostEntry::retries, Integer{0, 7}, "How often a packet is sent again before its flow fails")
              .by_default(std::to_string(roce_defaults.retries) + "; under UET " +
                          std::to_string(uet::SenderSettings{}.retries)),
          key("ack_every", &HostEntry::ack_every, Integer{1, 4096},
              "Not for UET: the packets between two requests for an ACK")
              .by_default(std::to_string(roce_defaults.ack_every) +
                          "; 1 with a scheme that keeps a window, such as HPCC"),
          key("out_of_order", &HostEntry::out_of_order, boolean_or(duration(1us, 10s)),
              "Not for UET: how long the host keeps early packets before it calls a gap a loss. `true` is " +
                  to_text(default_reorder_wait) + ", or under InfiniBand the default")
              .by_default("`false`; under InfiniBand half of `timeout`"),
          key("congestion", &HostEntry::congestion, congestion_shape(),
              "The congestion scheme: its name, or a map of its `name` and its own keys")
              .by_default("`dcqcn`; under UET `nscc`; under InfiniBand `none`"),
          key("pkey", &HostEntry::pkey, partition_key_type(), "For InfiniBand: the partition key that the host sends")
              .by_default("its port's"),
          read_elsewhere("name", label_type().shape(), "Under `nodes` only: what results call the host"),
      }};
  return table;
}

HostProfile read_host_profile(const Setting& setting, Transport transport, Rate speed) {
  HostProfile profile;
  HostEntry entry;
  host_keys().read(setting, profile, profile.reliability, entry);
  if (entry.pkey && transport != Transport::infiniband)
    entry.pkey.fail("partitions are InfiniBand's; add transport: infiniband");
  profile.congestion = read_host_congestion(entry.congestion, transport, speed);
  switch (transport) {
    case Transport::roce: set_up_roce_host(entry, profile); break;
    case Transport::uet: set_up_uet_host(entry, profile); break;
    case Transport::infiniband: set_up_infiniband_host(entry, profile); break;
  }
  return profile;
}

Json show_host_profile(const HostProfile& profile, Transport transport) {
  const nic::Reliability& reliability = profile.reliability;
  HostEntry entry;
  entry.timeout = reliability.timeout;
  entry.retries = reliability.retries;
  if (transport == Transport::uet) {
    entry.paths.emplace(profile.spraying);
    entry.recycles_every_path.emplace(profile.recycles_every_path);
    entry.in_order.emplace(profile.in_order);
  } else {
    entry.dscp.emplace(profile.traffic_class.dscp());
    entry.ecn.emplace(profile.traffic_class.ecn() != Ecn::not_ect);
    entry.ack_every.emplace(reliability.ack_every);
    entry.out_of_order.emplace();
    if (reliability.reorder_wait > Duration{}) entry.out_of_order->value = reliability.reorder_wait;
  }
  entry.congestion.shown = show_congestion(*profile.congestion);
  Json shown = host_keys().show(profile, reliability, entry);
  // A timeout of zero stands for none, and would not load again.
  if (reliability.timeout == Duration{}) shown["timeout"] = nullptr;
  return shown;
}

}  // namespace weft::lab
