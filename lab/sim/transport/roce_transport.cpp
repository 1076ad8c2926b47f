// Gives each flow a reliable queue pair.

#include <deque>
#include <map>

#include "lab/model/frame_addresses.hpp"
#include "lab/sim/nic/roce_endpoint.hpp"
#include "lab/sim/transport/flow_transport.hpp"

namespace weft::lab {
namespace {

/// A shared receive queue that never runs dry. Buffers that were posted as each message ended would not do, since a
/// gap that fills lets several messages through at once.
class EndlessReceiveQueue final : public roce::Memory {
 public:
  /// With no `first` buffer, the queue is for writes with an immediate, which use up a receive and put nothing in it.
  explicit EndlessReceiveQueue(roce::Memory& memory, std::optional<roce::Extent> first = {})
      : memory_{memory}, next_{first} {}

  bool allows(const roce::Extent& extent, roce::Access access) const override { return memory_.allows(extent, access); }
  bool read(std::uint32_t key, std::uint64_t address, ByteSpan into) override {
    return memory_.read(key, address, into);
  }
  bool write(std::uint32_t key, std::uint64_t address, ByteView from) override {
    return memory_.write(key, address, from);
  }
  std::optional<roce::ReceiveRequest> take_shared_buffer() override {
    if (!next_) return roce::ReceiveRequest{};
    const roce::Extent buffer = *next_;
    next_->address += buffer.length;
    return roce::ReceiveRequest{.local = {buffer}};
  }

 private:
  roce::Memory& memory_;
  std::optional<roce::Extent> next_;
};

class RoceTransport final : public FlowTransport {
 public:
  RoceTransport(const Lab& lab, roce::Memory& memory, Listener& listener)
      : lab_{lab},
        memory_{memory},
        transfer_memory_{memory},
        listener_{listener},
        applications_{lab.topology, [this](NicId nic) { return std::make_unique<Application>(*this, nic); }},
        pairs_(lab.flows.size()) {}

  Endpoint& endpoint_of(NicId nic) override { return applications_[nic]->endpoint; }

  FlowHeaders open(FlowId id, Time /*now*/) override {
    const Flow& flow = lab_.flows[id];
    const Pair pair = pairs_[id] = {create_queue_pair(flow.from, id), create_queue_pair(flow.to, id)};
    Random random{mix(hash_text("psn", lab_.seed), id)};
    const roce::Psn outward{static_cast<std::uint32_t>(random.next())};
    const roce::Psn homeward{static_cast<std::uint32_t>(random.next())};
    const std::uint16_t port = roce::source_port_for(pair.sender, pair.receiver);
    const roce::Path path = path_between(lab_, flow.from, flow.to, port);
    nic_of(flow.from).connect(pair.sender,
                              {path, pair.receiver, outward, homeward, lab_.priority_of(flow.from), flow.rate});
    nic_of(flow.to).connect(
        pair.receiver,
        {path_between(lab_, flow.to, flow.from, port), pair.sender, homeward, outward, lab_.priority_of(flow.to), {}});
    return {path, roce::udp_port, false};
  }

  void post(FlowId id, const roce::Extent& message, Time now) override {
    const Flow& flow = lab_.flows[id];
    roce::SendRequest request{.id = message.key,
                              .operation = flow.operation,
                              .local = {message},
                              .remote_address = message.address,
                              .remote_key = message.key};
    if (flow.transfers > 0) request.immediate = message.key;  // NCCL tells its receiver this way too
    const bool is_read = flow.operation == roce::Operation::read;
    nic_of(is_read ? flow.to : flow.from)
        .post_send(is_read ? pairs_[id].receiver : pairs_[id].sender, std::move(request), now);
  }

  void close(FlowId /*flow*/, Time /*now*/) override {}

  FlowCounters counters(FlowId id) const override {
    const Flow& flow = lab_.flows[id];
    const nic::QpCounters& sender = nic_of(flow.from).counters(pairs_[id].sender);
    const nic::QpCounters& receiver = nic_of(flow.to).counters(pairs_[id].receiver);
    const nic::QpCounters& requester = flow.operation == roce::Operation::read ? receiver : sender;
    return {Bytes{static_cast<std::int64_t>(requester.bytes_acknowledged)},
            Bytes{static_cast<std::int64_t>(receiver.bytes_received)},
            sender.retransmits + receiver.retransmits,
            std::uint64_t{sender.timeouts} + receiver.timeouts,
            std::uint64_t{sender.cnps_sent} + receiver.cnps_sent,
            sender.cnps_received};
  }

  Rate allowed_rate(FlowId id, Time now) override { return nic_of(lab_.flows[id].from).rate(pairs_[id].sender, now); }

 private:
  struct Pair {
    nic::QpNumber sender = 0;
    nic::QpNumber receiver = 0;
  };

  struct Application final : nic::Observer {
    Application(RoceTransport& owner, NicId nic) : transport{owner}, endpoint{owner.lab_, nic, owner.memory_, *this} {}

    void on_completion(nic::QpNumber qp, const roce::Completion& completion, Time now) override {
      // on_error() is called for a failure as well, and reports it.
      if (completion.status != roce::Status::success) return;
      if (completion.operation == roce::Operation::receive) return;
      if (completion.immediate) return transport.listener_.on_message_arrived(*completion.immediate, now);
      transport.listener_.on_message_done(flow_of[qp], static_cast<std::uint32_t>(completion.id), now);
    }
    void on_drained(nic::QpNumber qp, Time now) override { transport.listener_.on_drained(flow_of[qp], now); }
    void on_error(nic::QpNumber qp, roce::Status cause, Time now) override {
      transport.listener_.on_failure(flow_of[qp], to_text(cause), now);
    }

    RoceTransport& transport;
    RoceEndpoint endpoint;
    std::vector<FlowId> flow_of;
  };

  nic::Nic& nic_of(NicId nic) const { return applications_[nic]->endpoint.nic(); }

  nic::QpNumber create_queue_pair(NicId nic, FlowId id) {
    const HostProfile& profile = *lab_.profiles[nic];
    const std::uint32_t mtu = lab_.mtu_of(lab_.flows[id]);
    const std::uint16_t partition =
        profile.partition.value_or(lab_.partition_of.empty() ? roce::default_partition : lab_.partition_of[nic.host]);
    nic::Reliability& reliability =
        settings_.try_emplace({&profile, mtu, partition}, profile.reliability).first->second;
    reliability.mtu = mtu;
    reliability.partition = partition;
    const nic::QpNumber qp = nic_of(nic).create_reliable(reliability, {}, receives_for(nic, id));
    std::vector<FlowId>& flow_of = applications_[nic]->flow_of;
    flow_of.resize(std::max<std::size_t>(flow_of.size(), qp + 1));
    flow_of[qp] = id;
    return qp;
  }

  roce::Memory* receives_for(NicId nic, FlowId id) {
    const Flow& flow = lab_.flows[id];
    if (flow.transfers > 0) return &transfer_memory_;
    if (flow.operation != roce::Operation::send || nic != flow.to) return nullptr;
    return &send_memories_.emplace_back(memory_, roce::Extent{0, static_cast<std::uint32_t>(flow.message.count), id});
  }

  const Lab& lab_;
  roce::Memory& memory_;
  EndlessReceiveQueue transfer_memory_;
  std::deque<EndlessReceiveQueue> send_memories_;
  Listener& listener_;
  PerNic<std::unique_ptr<Application>> applications_;
  std::map<std::tuple<const HostProfile*, std::uint32_t, std::uint16_t>, nic::Reliability> settings_;
  std::vector<Pair> pairs_;
};

}  // namespace

std::unique_ptr<FlowTransport> make_roce_transport(const Lab& lab, roce::Memory& memory,
                                                   FlowTransport::Listener& listener) {
  return std::make_unique<RoceTransport>(lab, memory, listener);
}

}  // namespace weft::lab
