// Gives each flow a PDC of its own, since messages do not interleave on one.

#include "lab/model/frame_addresses.hpp"
#include "lab/sim/nic/uet_endpoint.hpp"
#include "lab/sim/transport/flow_transport.hpp"
#include "transport/uet/names.hpp"

namespace weft::lab {
namespace {

uet::EndpointProfile endpoint_profile(const Lab& lab, NicId nic) {
  const HostProfile& host = *lab.profiles[nic];
  const PortProfile& port = lab.port_facing(nic);
  uet::EndpointProfile profile{
      .network = {lab.topology.speed_of(nic), host.congestion->base_rtt(), uet::nominal_mtu(host.reliability.mtu),
                  port.priorities[lab.priority_of(nic)].trim.has_value()},
      .congestion = host.congestion.get(),
      .sender =
          {// An ordered connection keeps to one path by itself, but must be free to leave one that falls silent.
           .spraying = host.in_order ? uet::Spraying::reps : host.spraying,
           .recycles_every_path = host.recycles_every_path,
           .min_timeout = host.reliability.timeout,
           .retries = host.reliability.retries},
      .mtu = host.reliability.mtu,
      .data_priority = lab.priority_of(nic),
      .control_priority = lab.priority_at(nic, uet::dscp::control),
      .obeys_pause = host.obeys_pause ? PrioritySet::all() : PrioritySet{},
      .seed = mix(hash_text("uet", lab.seed), std::uint64_t{nic.index} << 32 | nic.host)};
  // The sender asks for credit by its backlog, so messages must be posted a round trip before they are needed.
  if (host.congestion->needs().has(Need::credit)) profile.low_water = 2 * profile.network.max_window();
  // A job keeps its connections while it computes or waits.
  if (!lab.schedule.transfers.empty()) profile.idle_limit = std::chrono::hours{24 * 365};
  // The window has enough PSNs to go on sending while a loss is repaired.
  const std::int64_t wanted = 6 * profile.network.bdp().count / profile.network.mtu.count;
  profile.window = static_cast<std::int32_t>(std::clamp<std::int64_t>(
      wanted / uet::window_step * uet::window_step, uet::window_until_told, uet::Receiver::widest_window));
  return profile;
}

class UetTransport final : public FlowTransport {
 public:
  UetTransport(const Lab& lab, roce::Memory& memory, Listener& listener)
      : lab_{lab},
        applications_{
            lab.topology,
            [&](NicId nic) { return std::make_unique<Application>(endpoint_profile(lab, nic), memory, listener); }},
        flows_(lab.flows.size()) {}

  Endpoint& endpoint_of(NicId nic) override { return applications_[nic]->endpoint; }

  FlowHeaders open(FlowId id, Time /*now*/) override {
    const Flow& flow = lab_.flows[id];
    const auto [initiator, target] = ends_of(id);
    const HostProfile& host = *lab_.profiles[initiator];
    const roce::Path way = path_between(lab_, initiator, target, 0);
    Application& application = *applications_[initiator];
    const uet::PdcId connection = flows_[id].connection =
        endpoint_at(initiator).open({{way.source_mac, way.destination_mac, way.source, way.destination},
                                     host.in_order ? uet::Mode::rod : uet::Mode::rud,
                                     lab_.topology.speed_of(target),
                                     flow.rate});
    application.flow_of.resize(std::max<std::size_t>(application.flow_of.size(), connection + 1));
    application.flow_of[connection] = id;
    // The target chooses the path of a read's data, and only once it has the request.
    const bool one_path = (host.in_order || host.spraying == uet::Spraying::single) && initiator == flow.from;
    const uet::Entropy entropy = endpoint_at(initiator).connection(connection).fixed_entropy();
    return {path_between(lab_, flow.from, flow.to, entropy), uet::udp_port, !one_path};
  }

  void post(FlowId id, const roce::Extent& message, Time now) override {
    const roce::Operation operation = lab_.flows[id].operation;
    const uet::Opcode opcode = operation == roce::Operation::write  ? uet::Opcode::write
                               : operation == roce::Operation::send ? uet::Opcode::send
                                                                    : uet::Opcode::read;
    initiator_of(id).post(flows_[id].connection,
                          {std::uint64_t{id} << 32 | message.key, opcode, message, message.address, message.key}, now);
  }

  void close(FlowId id, Time now) override {
    flows_[id].at_close = counters(id);
    initiator_of(id).close(std::exchange(flows_[id].connection, 0), now);
  }

  FlowCounters counters(FlowId id) const override {
    if (flows_[id].connection == 0) return flows_[id].at_close;
    const uet::Connection& connection = initiator_of(id).connection(flows_[id].connection);
    uet::SenderCounters sent = connection.counters();
    Bytes arrived = connection.delivered();
    const uet::Connection* target = endpoint_at(ends_of(id).second).find(connection.ids().remote);
    if (target != nullptr && target->start() == connection.start()) {
      sent += target->counters();
      arrived = std::max(arrived, target->received());
    }
    return {connection.delivered(), arrived, sent.retransmits, sent.timeouts};
  }

  Rate allowed_rate(FlowId id, Time /*now*/) override {
    const Flow& flow = lab_.flows[id];
    const Rate limit =
        std::min(lab_.topology.speed_of(flow.from), flow.rate.value_or(lab_.topology.speed_of(flow.from)));
    const IpAddress peer = lab_.address_of(flow.to);
    const uet::CongestionContext* context = endpoint_at(flow.from).congestion(peer);
    if (context == nullptr) return limit;
    const Rate paced = std::min(limit, context->control().rate());
    if (context->window() == CongestionControl::unlimited) return paced;
    return std::min(paced, context->window() / context->timers().latest_round_trip());
  }

 private:
  struct FlowConnection {
    uet::PdcId connection = 0;
    FlowCounters at_close;
  };

  struct Application final : uet::Observer {
    Application(const uet::EndpointProfile& profile, roce::Memory& memory, Listener& owner)
        : listener{owner}, endpoint{profile, memory, *this} {}

    std::optional<uet::Extent> buffer_for(const uet::Ses& send) override {
      return uet::Extent{send.buffer_offset, send.length, static_cast<std::uint32_t>(send.match_bits)};
    }
    void on_completion(uet::PdcId /*connection*/, const uet::Completion& completion, Time now) override {
      const auto flow = static_cast<FlowId>(completion.id >> 32);
      if (completion.code == uet::ReturnCode::ok) {
        listener.on_message_done(flow, static_cast<std::uint32_t>(completion.id), now);
      } else {
        listener.on_failure(flow, to_text(completion.code), now);
      }
    }
    void on_arrival(const uet::Arrival& arrival, Time now) override {
      if (transfer_of(arrival.place.key) != no_id) listener.on_message_arrived(arrival.place.key, now);
    }
    void on_drained(uet::PdcId connection, Time now) override { listener.on_drained(flow_of[connection], now); }

    Listener& listener;
    UetEndpoint endpoint;
    std::vector<FlowId> flow_of;
  };

  /// A flow's initiator and its target.
  std::pair<NicId, NicId> ends_of(FlowId id) const {
    const Flow& flow = lab_.flows[id];
    return flow.operation == roce::Operation::read ? std::pair{flow.to, flow.from} : std::pair{flow.from, flow.to};
  }
  uet::Endpoint& endpoint_at(NicId nic) const { return applications_[nic]->endpoint.transport(); }
  uet::Endpoint& initiator_of(FlowId id) const { return endpoint_at(ends_of(id).first); }

  const Lab& lab_;
  PerNic<std::unique_ptr<Application>> applications_;
  std::vector<FlowConnection> flows_;
};

}  // namespace

std::unique_ptr<FlowTransport> make_uet_transport(const Lab& lab, roce::Memory& memory,
                                                  FlowTransport::Listener& listener) {
  return std::make_unique<UetTransport>(lab, memory, listener);
}

}  // namespace weft::lab
