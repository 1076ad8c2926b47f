#include "pipeline/rewrite/rewrite_cache.hpp"

#include <bit>
#include <limits>

#include "pipeline/rewrite/rehearsal.hpp"

namespace weft {
namespace {

/// After work that came to nothing, so many bursts go without it. Traffic that cannot be cached then pays little.
constexpr unsigned back_off = 15;
/// Filling the table costs more than it saves unless it lasts. So if it is emptied twice within this time, it rests for
/// as long, and an address that flaps leaves the switch as fast as one with no cache.
constexpr Duration rest = std::chrono::milliseconds{100};
/// How often a full table starts again, which is how flows that have ended leave it.
constexpr Duration turnover = std::chrono::seconds{10};

/// Features, credits and a balancer must see every frame. A port that only bridges has nothing to gain.
bool is_served(const ShardParts& shard, PortId id) {
  const Layout& layout = shard.layout;
  const PortProfile& profile = layout.qos.ports[id];
  if (profile.vacant || !profile.is_read_by(shard.id) || shard.balancer || shard.features[id] ||
      !profile.credited.empty())
    return false;
  const PortLayout& port = layout.ports[id];
  const auto does_more = [](const Vlan& vlan) { return vlan.vni || vlan.gateway; };
  if (port.interface || (port.untagged != no_vlan && does_more(layout.vlan(port.untagged)))) return true;
  return port.tagged.any() &&
         std::ranges::any_of(layout.vlans, [&](const Vlan& vlan) { return does_more(vlan) && port.carries(vlan.id); });
}

/// Only such a packet's key stands for a whole flow. Others have something else where the ports would be.
bool has_ports(ByteSpan packet) {
  const IpView ip = IpView::at(packet, load<Be16>(packet.data() - sizeof(EthernetHeader::type)));
  return ip && ip.is_plain_ipv4() && !ip.is_fragment() &&
         (ip.protocol() == ip_protocol::udp || ip.protocol() == ip_protocol::tcp);
}

IpView tenant_packet(const Packet& frame, std::size_t size) {
  return IpView::of(frame.extent().last(size), Family::ipv4);
}

}  // namespace

bool RewriteCache::is_of_use(const ShardParts& shard) {
  // A lab's many switches could not afford the memory, and take their frames one at a time.
  for (std::size_t id = 0; id < shard.layout.ports.size() && shard.layout.qos.is_live(); ++id) {
    if (is_served(shard, static_cast<PortId>(id))) return true;
  }
  return false;
}

RewriteCache::RewriteCache(Forwarder<ShardActions>& forwarder)
    : forwarder_{forwarder}, shard_{forwarder.observer().parts()} {}

void RewriteCache::configure(Time now) {
  clear(now);
  ports_.clear();
  const Layout& layout = shard_.layout;
  const std::optional<IpAddress> vtep = first_of(Family::ipv4, layout.loopbacks);
  for (std::size_t index = 0; index < layout.ports.size(); ++index) {
    const auto id = static_cast<PortId>(index);
    Port& port = ports_.emplace_back();
    if (!is_served(shard_, id)) port.bursts_to_skip = std::numeric_limits<std::uint64_t>::max();
    if (layout.ports[id].interface && vtep) port.tunnel_end.expect(layout.qos.ports[id].mac, *vtep);
  }
}

void RewriteCache::clear(Time now) {
  table_.clear();
  fdb_revision_ = shard_.bridge.revision();
  if (now < cleared_at_ + rest) rests_until_ = now + rest;
  cleared_at_ = now;
}

void RewriteCache::look_up_and_send(PortId port, Burst& burst, Time now) {
  if (fdb_revision_ != shard_.bridge.revision() || (table_.is_full() && now > cleared_at_ + turnover)) [[unlikely]]
    clear(now);
  if (now < rests_until_ || !shard_.traffic.stormed(port).empty()) [[unlikely]]
    return forwarder_.receive(port, burst, now);
  Port& own = ports_[port];
  const Mask missing = own.tunnel_end.empty() ? look_up<false>(port, burst) : look_up<true>(port, burst);
  if (missing == 0) [[likely]]
    return send(port, burst, lookups_.data(), now);

  // One rehearsal bounds what a burst can cost. The choice moves on, so that a flow that cannot be cached does not keep
  // the others out.
  const int start = static_cast<int>(bursts_with_gaps_++ % Burst::capacity);
  const std::size_t chosen = (start + std::countr_zero(std::rotr(missing, start))) % Burst::capacity;
  const bool rehearses = own.bursts_until_rehearsal == 0;
  const std::optional<Rewrite> rewrite = rehearses ? rehearse_frame(port, burst, chosen) : std::nullopt;
  // The stages need long runs to hide their cache misses, so a burst with many gaps goes to them whole.
  const bool has_many_gaps = 4 * static_cast<std::size_t>(std::popcount(missing)) > burst.size();
  has_many_gaps ? forwarder_.receive(port, burst, now) : send_in_runs(port, burst, missing, now);
  // Only now may an entry be replaced, since the look-ups pointed to them.
  if (rewrite && table_.set(lookups_[chosen].key, *rewrite)) return;
  if (has_many_gaps) {
    own.bursts_to_skip = back_off;
    own.bursts_until_rehearsal = 0;
  } else {
    own.bursts_until_rehearsal = rehearses ? back_off : own.bursts_until_rehearsal - 1;
  }
}

/// Returns the frames that have no rewrite.
template <bool EndsTunnels>
[[gnu::flatten, gnu::noinline]] RewriteCache::Mask RewriteCache::look_up(PortId port, Burst& burst) {
  const DecapCache tunnel_end = ports_[port].tunnel_end;
  const std::size_t mtu = shard_.layout.qos.ports[port].mtu;
  const auto read_key = [&](HeaderKey& key, const Packet& frame) -> IpView {
    if (!frame.is_one_piece()) [[unlikely]]
      return {};
    const IpView outer = EndsTunnels ? tunnel_end.match(frame.extent(), mtu) : IpView{};
    if (!outer) return key.read(frame.extent(), port);
    if (!outer.is_plain_ipv4() || outer.total_size() != frame.size() - ethernet_size) __builtin_unreachable();
    const VxlanView vxlan{outer};
    return vxlan.check(frame) ? IpView{} : key.read(outer, vxlan, port);
  };
  Lookup* end = lookups_.data();
  burst.for_each([&](const Packet& frame) {
    Lookup& lookup = *end++;
    const IpView ip = read_key(lookup.key, frame);
    lookup.ip_size = static_cast<std::uint32_t>(ip.available().size());
    if (ip) [[likely]]
      table_.prefetch(lookup.hash = lookup.key.hash());
  });

  const std::span lookups{lookups_.data(), end};
  for (Lookup& lookup : lookups) lookup.entry = lookup.ip_size > 0 ? table_.candidate(lookup.hash) : nullptr;
  Mask missing = 0;
  for (const Lookup& lookup : lookups) {
    const RewriteTable::Entry* entry = lookup.entry;
    if (entry == nullptr || entry->key != lookup.key || !entry->rewrite.covers(lookup.ip_size)) [[unlikely]]
      missing |= Mask{1} << (&lookup - lookups_.data());
  }
  return missing;
}

/// Empties a burst of frames that all have rewrites.
[[gnu::flatten, gnu::noinline]] void RewriteCache::send(PortId port, Burst& burst, const Lookup* lookup, Time now) {
  TrafficManager& traffic = shard_.traffic;
  const std::size_t frames = burst.size();
  std::uint64_t bytes = 0;
  burst.drain([&](Packet frame) {
    const Rewrite& rewrite = lookup->entry->rewrite;
    const Arrival arrival{port, rewrite.priority(), false, static_cast<std::uint16_t>(frame.size())};
    bytes += frame.size();
    rewrite.apply(frame, tenant_packet(frame, lookup++->ip_size));
    traffic.enqueue(std::move(frame), rewrite.egress(), arrival, now);
  });
  forwarder_.observer().count_received(port, frames, bytes);
  shard_.rewrite_cache_hits += frames;
}

/// Takes the frames in their order, since one flow may have some with rewrites and some without.
[[gnu::noinline]] void RewriteCache::send_in_runs(PortId port, Burst& burst, Mask missing, Time now) {
  Burst run;
  for (unsigned done = 0; !burst.empty();) {
    const Mask ahead = missing >> done;
    const bool is_missing = (ahead & 1) != 0;
    run.take_from(burst, is_missing ? std::countr_one(ahead) : std::countr_zero(ahead));
    const Lookup* first = &lookups_[std::exchange(done, done + run.size())];
    // A frame that the stages took may have moved an address.
    if (is_missing || fdb_revision_ != shard_.bridge.revision()) {
      forwarder_.receive(port, run, now);
    } else {
      send(port, run, first, now);
    }
  }
}

[[gnu::noinline]] std::optional<Rewrite> RewriteCache::rehearse_frame(PortId port, Burst& burst, std::size_t index) {
  const Lookup& lookup = lookups_[index];
  if (lookup.ip_size == 0 || (table_.is_full() && lookup.entry == nullptr)) return {};
  Packet lent{burst.mbufs()[index]};
  const IpView ip = tenant_packet(lent, lookup.ip_size);
  std::optional<Rewrite> rewrite;
  if (has_ports(ip.available())) rewrite = rehearse(shard_, port, lent, ip.ipv4(), lookup.key.is_in_tunnel());
  lent.release();
  return rewrite;
}

}  // namespace weft
