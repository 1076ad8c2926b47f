#include "control/bgp/advertiser.hpp"

#include "control/bgp/policy.hpp"

namespace weft::bgp {
namespace {

constexpr std::size_t max_batch_size = 32 * 1024;

}  // namespace

void Advertiser::on_change(RouteEntry& entry) {
  for (const Session& session : sessions_) enqueue(entry, session);
}

void Advertiser::enqueue_all(std::span<RouteEntry* const> entries, Afi afi, const Session& to) {
  // Group the routes by their attributes, so that they can share a message. Sorting by the attributes' addresses would
  // do that too, but would differ from run to run.
  std::vector<std::vector<RouteEntry*>> groups;
  boost::unordered_map<const Attributes*, std::size_t> places;
  for (RouteEntry* entry : entries) {
    if (entry->first.afi() != afi) continue;
    const auto [place, is_new] = places.try_emplace(entry->second.best_or_none().attributes.get(), groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).push_back(entry);
  }
  for (const std::vector<RouteEntry*>& group : groups) {
    for (RouteEntry* entry : group) enqueue(*entry, to);
  }
}

bool Advertiser::may_advertise(const RouteEntry& entry, const Session& to) const {
  const Path* best = entry.second.best();
  return best != nullptr && to.negotiated().families.has(entry.first.afi()) &&
         bgp::may_advertise(*best->attributes, source_of(*best), to);
}

void Advertiser::enqueue(RouteEntry& entry, const Session& to) {
  Destination& destination = entry.second;
  if (!peers_[to.id()].is_up || destination.has(to.id(), Destination::Mark::queued)) return;
  if (!destination.has(to.id(), Destination::Mark::advertised) && !may_advertise(entry, to)) return;
  destination.set(to.id(), Destination::Mark::queued, true);
  peers_[to.id()].queue.push_back(&entry);
}

void Advertiser::send_updates(Session& to, bool has_whole_table) {
  Peer& peer = peers_[to.id()];
  UpdateWriter writer{to.negotiated().dialect};
  std::tuple<SharedAttributes, PeerId, Afi> latest;
  SharedAttributes latest_advertised;
  for (; !peer.queue.empty() && writer.size() < max_batch_size; peer.queue.pop_front()) {
    auto& [key, destination] = *peer.queue.front();
    bool advertised = may_advertise(*peer.queue.front(), to);
    if (advertised) {
      const Path& best = *destination.best();
      if (const std::tuple wanted{best.attributes, best.peer, key.afi()}; std::exchange(latest, wanted) != wanted) {
        auto attributes = as_advertised(*best.attributes, key.afi(), source_of(best), to, settings_, layout_);
        latest_advertised = attributes ? std::make_shared<const Attributes>(std::move(*attributes)) : nullptr;
      }
      advertised = latest_advertised && writer.announce(key, latest_advertised);
    }
    const bool was_advertised = destination.has(to.id(), Destination::Mark::advertised);
    if (was_advertised && !advertised) writer.withdraw(key);
    peer.routes_sent += (advertised ? 1 : 0) - (was_advertised ? 1 : 0);
    destination.set(to.id(), Destination::Mark::advertised, advertised);
    destination.set(to.id(), Destination::Mark::queued, false);
    tables_.erase_if_unused(*peer.queue.front());
  }
  if (peer.queue.empty() && has_whole_table && std::exchange(peer.owes_end_of_rib, false)) {
    for (const Afi afi : all_afis) {
      if (to.negotiated().families.has(afi)) writer.end_of_rib(afi);
    }
  }
  if (const Octets messages = writer.take(); !messages.empty()) to.send(messages);
}

bool Advertiser::has_updates_for(const Session& to, bool has_whole_table) const {
  const Peer& peer = peers_[to.id()];
  return (!peer.queue.empty() || (peer.owes_end_of_rib && has_whole_table)) && to.may_send();
}

}  // namespace weft::bgp
