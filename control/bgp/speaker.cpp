#include "control/bgp/speaker.hpp"

#include "base/text.hpp"
#include "control/bgp/policy.hpp"
#include "net/byte_fields.hpp"

namespace weft::bgp {
namespace {

/// The error for a peer that has sent more routes than its limit (RFC 4486 §4).
SessionError too_many(Afi afi, std::size_t limit) {
  Octets data;
  ByteWriter{data}.u16(afi_number(afi)).u8(safi_number(afi)).u32(static_cast<std::uint32_t>(limit));
  return SessionError{Error::too_many_routes, "max_routes is " + with_separators(static_cast<std::int64_t>(limit)),
                      data};
}

}  // namespace

Speaker::Speaker(const Settings& settings, const Layout& layout, Network& network, Listener& listener)
    : settings_{settings}, network_{network}, listener_{listener}, advertiser_{settings, layout, sessions_, tables_} {
  add_sessions();
}

void Speaker::add_sessions() {
  peers_.resize(settings_.peers.size());
  sources_.resize(settings_.peers.size());
  Session::Listener& self = *this;
  while (sessions_.size() < peers_.size())
    sessions_.emplace_back(settings_, static_cast<PeerId>(sessions_.size()), network_, self);
  advertiser_.add_peers();
}

Speaker::RouteCounts Speaker::route_counts(PeerId peer) const {
  RouteCounts counts = peers_[peer].route_counts;
  counts.sent = advertiser_.routes_sent(peer);
  return counts;
}

void Speaker::originate(const RouteKey& key, SharedAttributes attributes) {
  set_path(key, own_peer, std::move(attributes));
}

void Speaker::on_up(Session& session) {
  // The routes of the peer's last session must not be taken for this session's.
  if (peers_[session.id()].sweeps > 0) finish_sweeps();
  const Session::Negotiated& negotiated = session.negotiated();
  sources_[session.id()] = {negotiated.dialect.internal, negotiated.open.id, *session.address()};
  advertiser_.on_up(session.id());
  for (const Afi afi : all_afis) on_refresh(session, afi);
}

void Speaker::on_refresh(Session& session, Afi afi) { start({Sweep::Purpose::advertise, afi, session.id()}); }

void Speaker::stop(Time now) {
  is_stopped_ = true;
  for (Session& session : sessions_) session.shut_down(now);
}

void Speaker::on_down(Session& session) {
  Peer& peer = peers_[session.id()];
  std::erase_if(sweeps_, [&](const Sweep& sweep) { return sweep.peer == session.id(); });
  peer = {.route_counts = {.received = peer.route_counts.received}};
  advertiser_.on_down(session.id());
  if (is_stopped_) return;
  for (const Afi afi : {Afi::ipv4, Afi::evpn}) start({Sweep::Purpose::withdraw, afi, session.id()});
}

void Speaker::recheck_next_hops() { start({Sweep::Purpose::recheck, Afi::ipv4}); }

/// A small table is swept at once. A sweep that is asked for again is repeated once it ends, and not restarted, so that
/// every sweep ends.
void Speaker::start(const Sweep& sweep) {
  const auto same = std::ranges::find_if(sweeps_, [&](const Sweep& other) {
    return std::tie(other.purpose, other.afi, other.peer) == std::tie(sweep.purpose, sweep.afi, sweep.peer);
  });
  if (same != sweeps_.end()) {
    same->is_wanted_again |= !same->walk.is_at_start(tables_.of(sweep.afi));
    return;
  }
  queue(sweep);
  if (sweeps_.size() == 1) sweep_one_slice();
}

void Speaker::queue(const Sweep& sweep) {
  if (sweep.peer != own_peer) ++peers_[sweep.peer].sweeps;
  // Routes that lead nowhere lose traffic, so they go before any peer is told of the rest.
  const auto is_advertising = [](const Sweep& other) { return other.purpose == Sweep::Purpose::advertise; };
  sweeps_.insert(is_advertising(sweep) ? sweeps_.end() : std::ranges::find_if(sweeps_, is_advertising), sweep);
}

void Speaker::finish_sweeps() {
  while (!sweeps_.empty()) sweep_one_slice();
}

void Speaker::sweep_one_slice() {
  for (std::ptrdiff_t budget = TableWalk::budget_per_slice; budget > 0 && !sweeps_.empty();) {
    Sweep& sweep = sweeps_.front();
    const std::vector<RouteEntry*> slice = sweep.walk.next_slice(tables_.of(sweep.afi), budget);
    switch (sweep.purpose) {
      case Sweep::Purpose::advertise: advertiser_.enqueue_all(slice, sweep.afi, sessions_[sweep.peer]); break;
      case Sweep::Purpose::withdraw:
        for (RouteEntry* entry : slice) withdraw(*entry, sweep.peer);
        break;
      case Sweep::Purpose::recheck:
        for (RouteEntry* entry : slice) recheck(*entry);
        break;
    }
    if (!sweep.walk.is_over()) return;
    const Sweep ended = sweep;
    sweeps_.pop_front();
    if (ended.peer != own_peer) --peers_[ended.peer].sweeps;
    if (ended.is_wanted_again) queue({ended.purpose, ended.afi, ended.peer});
  }
}

void Speaker::withdraw(RouteEntry& entry, PeerId peer) {
  for (const auto mark : {Destination::Mark::advertised, Destination::Mark::queued})
    entry.second.set(peer, mark, false);
  change_path(entry, peer, nullptr);
  tables_.erase_if_unused(entry);
}

void Speaker::recheck(RouteEntry& entry) {
  const Path was_best = entry.second.best_or_none();
  bool changed = false;
  for (Path& path : entry.second.paths) {
    const bool usable = path.peer == own_peer || listener_.reaches(path);
    changed |= std::exchange(path.usable, usable) != usable;
  }
  if (changed) choose_again(entry, was_best);
}

void Speaker::on_update(Session& session, const Update& update) {
  Peer& peer = peers_[session.id()];
  for (const RouteKey& key : update.withdrawn) set_path(key, session.id(), nullptr);
  if (update.announced.empty()) return;
  const bool looped = has_looped(update.attributes, settings_, session.settings());
  peer.route_counts.looped += looped ? update.announced.size() : 0;
  Attributes attributes = update.attributes;
  // RFC 8326 §4.2: the route stays, for want of any other.
  if (is_shutting_down(attributes)) attributes.local_preference = 0;
  const NlriFields* shared = nullptr;
  for (const auto& [key, details] : update.announced) {
    if (!session.negotiated().families.has(key.afi())) continue;
    if (!looped && (shared == nullptr || *shared != details)) {
      attributes.details = *(shared = &details);
      if (!peer.latest || *peer.latest != attributes) peer.latest = std::make_shared<const Attributes>(attributes);
    }
    set_path(key, session.id(), looped ? nullptr : peer.latest);
    const std::size_t limit = session.settings().max_routes;
    if (peer.route_counts.total_received() > limit) throw too_many(key.afi(), limit);
  }
}

void Speaker::set_path(const RouteKey& key, PeerId peer, SharedAttributes attributes) {
  RouteTable& table = tables_.of(key.afi());
  const auto entry = attributes ? table.try_emplace(key).first : table.find(key);
  if (entry == table.end()) return;
  change_path(*entry, peer, std::move(attributes));
  if (entry->second.is_unused()) table.erase(entry);
}

void Speaker::change_path(RouteEntry& entry, PeerId peer, SharedAttributes attributes) {
  auto& paths = entry.second.paths;
  auto path = std::ranges::find(paths, peer, &Path::peer);
  const bool had = path != paths.end();
  if (had ? attributes && *path->attributes == *attributes : !attributes) return;
  const Path was_best = entry.second.best_or_none();
  if (peer != own_peer) {
    peers_[peer].route_counts.received[static_cast<std::size_t>(entry.first.afi())] +=
        (attributes ? 1 : 0) - (had ? 1 : 0);
  }
  const bool is_unicast = entry.first.type == RouteType::unicast;
  if (attributes) {
    Path& changed = had ? *path : paths.emplace_back();
    changed = {std::move(attributes), peer};
    changed.usable = !is_unicast || peer == own_peer || listener_.reaches(changed);
  } else {
    paths.erase(path);
  }
  choose_again(entry, was_best);
}

void Speaker::choose_again(RouteEntry& entry, const Path& was_best) {
  auto& [key, destination] = entry;
  choose_best(key.type, {destination.paths.data(), destination.paths.size()}, sources_);
  if (key.type == RouteType::unicast) listener_.on_unicast_change(key.prefix(), destination);
  const Path best = destination.best_or_none();
  if (best.attributes == was_best.attributes && best.peer == was_best.peer) return;
  advertiser_.on_change(entry);
  const auto if_remote = [](const Path& path) { return path.peer == own_peer ? nullptr : path.attributes; };
  if (key.afi() == Afi::evpn && (best.peer != own_peer || was_best.peer != own_peer)) {
    listener_.on_evpn_change(key, if_remote(was_best), if_remote(best));
  }
}

void Speaker::advance(Time now) {
  for (Session& session : sessions_) session.advance(now);
  sweep_one_slice();
  for (Session& session : sessions_) {
    const bool has_whole_table = peers_[session.id()].sweeps == 0;
    while (advertiser_.has_updates_for(session, has_whole_table)) advertiser_.send_updates(session, has_whole_table);
  }
}

Time Speaker::next_deadline() const {
  Time next = sweeps_.empty() ? never : long_ago;
  for (const Session& session : sessions_) {
    const bool has_updates = advertiser_.has_updates_for(session, peers_[session.id()].sweeps == 0);
    next = std::min(next, has_updates ? long_ago : session.next_deadline());
  }
  return next;
}

}  // namespace weft::bgp
