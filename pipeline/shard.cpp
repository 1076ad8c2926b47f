#include "pipeline/shard.hpp"

#include "pipeline/features/edge_uet/uet_edge.hpp"
#include "pipeline/rewrite/rewrite_cache.hpp"

namespace weft {
namespace {

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

std::optional<std::uint32_t> incarnation_of(const Layout& layout) {
  return layout.overlay ? std::optional{layout.overlay->incarnation} : std::nullopt;
}

bool balances_alike(const Layout& first, const Layout& second) {
  return first.qos.balance == second.qos.balance && first.flowlet_gap == second.flowlet_gap;
}

}  // namespace

Shard::Shard(const Layout& layout, ShardId id, ShardExchange& exchange, PacketPool& pool, EventSink& events)
    : forwarder_{layout, pool, layout, id, exchange, pool, events} {
  fit_to_layout(nullptr, long_ago);
}

Shard::~Shard() = default;

void Shard::receive_by_cache(PortId port, Burst& burst, Time now) { rewrites_->receive(port, burst, now); }

void Shard::advance(Time now) {
  parts().start_burst(now);
  for (PortId port = 0; port < parts().features.size() && features_due_.earliest() <= now; ++port) {
    if (features_due_.of(port) > now) continue;
    // One burst at most, so that a long backlog cannot keep a worker from its ports.
    forwarder_.resume(port, *parts().features[port], now, now);
    note_feature_deadline(port);
  }
  if (parts().transport && parts().transport->deadline() <= now) parts().transport->run(now);
  traffic().end_burst(now);
}

Time Shard::earliest_with_transport() const {
  return std::min(features_due_.earliest(), parts().transport->deadline());
}

void Shard::finish_transport_burst(Time now) { parts().transport->finish_burst(now); }

void Shard::apply(Update& update, Time now) {
  ShardParts& own = parts();
  own.start_burst(now);
  const auto set_link = [&](LinkChange& link) {
    own.link_up[link.port] = link.up;
    own.traffic.port(link.port).set_link(link.up, now);
    own.traffic.woken().add(link.port);
  };
  const auto count_discard = [&](Discard& discard) {
    if (discard.port == local_origin) {
      ++own.totals.generated;
    } else {
      --own.totals.consumed;
    }
    own.traffic.drop(std::exchange(discard.packet, {}), discard.port, discard.reason);
  };
  std::visit(Overloaded{[&](SetMac& mac) { own.bridge.set(mac.key, mac.entry); },
                        [&](ForgetMac& mac) { own.bridge.forget(mac.key); },
                        [&](FdbTable& table) { own.bridge.swap_table(table); },
                        [&](SharedTables& tables) { swap_tables(tables, now); },
                        [&](Inject& request) { forwarder_.inject(request, now); },
                        [&](Collect& collect) { report(*collect.report, now); },
                        [&](Taps& taps) { std::swap(own.traffic.journal().taps(), taps); },
                        [&](Replan& change) { replan(*change.parts, now); }, set_link, count_discard},
             update);
  own.traffic.end_burst(now);
}

void Shard::swap_tables(SharedTables& tables, Time now) {
  std::swap(parts().tables, tables);
  if (rewrites_) rewrites_->clear(now);
  if (parts().transport) parts().transport->note_time(now);
  punt_path().retry_held(forwarder_, now);
}

void Shard::replan(Replan::Parts& change, Time now) {
  ShardParts& own = parts();
  const Layout& before = *change.before;
  own.traffic.reconfigure(before.qos, now);
  own.bridge.reconfigure();
  own.punt_path.copp().reconfigure();
  own.bridge.swap_table(change.macs);
  if (own.transport && incarnation_of(own.layout) != incarnation_of(before)) {
    earlier_transports_ += own.transport->abandon();
    own.transport.reset();
  }
  const std::vector<std::unique_ptr<PortFeatures>> retired = fit_to_layout(&before, now);
  own.start_burst(now);
  own.punt_path.drop_stranded();
  swap_tables(change.tables, now);
  // The frames that retired features hold go on at once, so all else must be in place.
  for (std::size_t port = 0; port < retired.size(); ++port) {
    while (retired[port] && forwarder_.resume(static_cast<PortId>(port), *retired[port], never, now) > 0) {
    }
  }
}

/// Makes the parts that follow from the layout. `before` is null at the start. Returns, by port, the features that did
/// not survive.
std::vector<std::unique_ptr<PortFeatures>> Shard::fit_to_layout(const Layout* before, Time now) {
  ShardParts& own = parts();
  const Layout& layout = own.layout;
  if (own.transport) {
    own.transport->add_peers();
  } else if (layout.overlay && own.id < layout.qos.shards_with_ports()) {
    FrameOutlet& outlet = *this;
    own.transport = std::make_unique<edge::UetEdge>(
        edge::UetLink{layout, own.id, own.tables, own.traffic, own.pool, own.events, own.totals}, outlet);
  }
  if (before == nullptr || !balances_alike(layout, *before))
    own.balancer = layout.qos.balance != Balance::ecmp ? std::make_unique<Balancer>(layout, own.traffic) : nullptr;
  own.storm_control.configure(layout);
  own.link_up.resize(layout.ports.size(), true);
  own.outlets.clear();
  features_due_.reset(layout.ports.size());
  std::vector<std::unique_ptr<PortFeatures>> former = std::exchange(own.features, {});
  for (std::size_t index = 0; index < layout.ports.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    own.outlets.push_back(Outlet::of(layout, port));
    const PortFeatures::Former earlier{index < former.size() ? former[index].get() : nullptr, before};
    PortFeatures* features = own.features.emplace_back(PortFeatures::make(layout, port, &own, earlier)).get();
    if (features != nullptr) note_feature_deadline(port);
    own.traffic.port(port).set_hook(features != nullptr && features->watches_egress() ? features : nullptr, now);
  }
  if (!rewrites_ && RewriteCache::is_of_use(own)) rewrites_ = std::make_unique<RewriteCache>(forwarder_);
  if (rewrites_) rewrites_->configure(now);
  return former;
}

void Shard::report(ShardReport& report, Time now) {
  ShardParts& own = parts();
  own.traffic.report(now, report.traffic);
  report.traffic.waiting += static_cast<std::int64_t>(own.punt_path.frames_held());
  for (std::size_t port = 0; port < own.features.size(); ++port) {
    if (own.features[port]) own.features[port]->report(static_cast<PortId>(port), now, report);
  }
  report.totals = own.totals;
  report.totals.consumed += report.traffic.consumed;
  if (own.transport) own.transport->report(report);
  report.transport += earlier_transports_;
  if (report.records) own.traffic.journal().report(*report.records);
  report.time = now;
  report.ecn_unexpected = own.ecn_unexpected;
  report.rewrite_cache_hits = own.rewrite_cache_hits;
  report.stalls = stalls_;
  report.lateness = lateness_;
}

void Shard::prefetch_tables() const {
  constexpr std::size_t few = 512;
  const SharedTables& tables = parts().tables;
  if (tables.routes->forwardings.size() > few || tables.neighbors->size() > few) return;
  tables.neighbors->prefetch();
  for (const Forwarding& route : tables.routes->forwardings) prefetch_line(route.next_hops.data());
}

void Shard::on_stall(Duration lateness, Time now) {
  ++stalls_;
  lateness_ += lateness;
  for (std::size_t port = 0; port < parts().layout.ports.size(); ++port)
    traffic().port(static_cast<PortId>(port)).on_stall(lateness, now);
}

void Shard::count_lost_before_receive(PortId port, Drop reason, std::uint64_t frames) {
  traffic().counters(port).drops[reason] += frames;
  traffic().journal().on_losses(port, reason, frames);
  parts().totals.lost_before_receive += frames;
}

void Shard::count_lost_after_transmit(PortId port, Drop reason, std::uint64_t frames) {
  traffic().counters(port).drops[reason] += frames;
  traffic().journal().on_losses(port, reason, frames);
  parts().totals.lost_after_transmit += frames;
}

void Shard::drop_unsent(PortId port, Burst& unsent) {
  parts().totals.lost_after_transmit += unsent.size();
  unsent.drain([&](const Packet& packet) { traffic().drop(packet, port, Drop::link_down); });
}

}  // namespace weft
