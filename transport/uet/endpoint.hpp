#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "transport/nic/interface.hpp"
#include "transport/nic/pause_state.hpp"
#include "transport/uet/connection.hpp"

namespace weft::uet {

/// Where a connection leads.
struct Destination {
  Envelope envelope;
  Mode mode = Mode::rud;
  std::optional<Rate> speed{};       // of its link, when that is slower
  std::optional<Rate> rate_limit{};  // on the wire
};

/// A UET endpoint with one port: SES over PDS. Times must never go back. A call that names a missing connection, or
/// memory that it may not use, throws std::invalid_argument.
class Endpoint {
 public:
  /// The memory and the observer must outlive it.
  Endpoint(const EndpointProfile& profile, Memory& memory, Observer& observer);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  /// Sends nothing: the first message opens the PDC. Throws std::length_error past the most connections.
  PdcId open(const Destination& destination);
  void post(PdcId id, const Request& request, Time now);
  /// The id must not be used again. What was posted still completes.
  void close(PdcId id, Time now);
  /// One packet with no connection, which nothing acknowledges.
  void post_datagram(const Envelope& envelope, const Extent& source);

  /// For an owner that takes frames more slowly than its link brings them: the most that credit is given at, and how
  /// hard windows are to shrink, up to max_back_pressure.
  void hold_back(std::optional<Rate> rate, std::uint8_t back_pressure) {
    credit_pacer_.set_rate(std::min(rate.value_or(endpoint_.profile.network.speed), endpoint_.profile.network.speed));
    endpoint_.back_pressure = back_pressure;
  }

  // These three behave as those of nic::Nic do, with the CRC in place of the ICRC.
  RxStatus receive(ByteView head, std::size_t size, Time now);
  bool transmit(Time now, nic::FrameSink& sink);
  Time next_deadline() const;

  /// Starts to fetch the state of its first few connections.
  void prefetch_connections() const;

  const Connection& connection(PdcId id) const;
  const Connection* find(PdcId id) const { return id < entries_.size() ? entries_[id].connection.get() : nullptr; }
  /// Its peers' too.
  std::size_t connection_count() const { return connection_count_; }
  /// The resends of all its connections, past and present.
  SenderCounters totals() const;
  /// Null for a peer that it has had no dealings with.
  const CongestionContext* congestion(const IpAddress& peer) const {
    const auto found = peers_.find(peer);
    return found != peers_.end() ? &found->second.context : nullptr;
  }

 private:
  using ConnectionList = boost::intrusive::list<Connection>;
  struct Turn {};
  using TurnHook = boost::intrusive::list_base_hook<boost::intrusive::tag<Turn>>;

  struct Peer : Timer, CreditAccount, TurnHook {
    Peer(const Envelope& way, EndpointContext& endpoint)
        : envelope{way}, context{endpoint.profile.network, endpoint.profile.sender, endpoint.random.next()} {}

    Bytes wanted() const { return std::min(backlog, context.window() + context.network().mtu); }

    Envelope envelope;
    CongestionContext context;
    ConnectionList ready;
    Bytes backlog;
    Units target_told;
    Time told_at = long_ago;
    unsigned unanswered = 0;  // repeats of its request for credit
    unsigned fruitless = 0;   // those since it last had any, answered or not
  };

  struct Entry {
    std::unique_ptr<Connection> connection;
    Peer* peer = nullptr;
    Bytes backlog;  // as last counted in the peer's
  };

  /// A target's connection, as a SYN packet names it.
  using SynKey = std::tuple<IpAddress, PdcId, std::uint32_t>;

  const Entry& entry_of(PdcId id) const;
  Peer& peer_at(const Envelope& envelope);
  Entry& add_connection(Peer& peer, PdcId remote, Psn start, Mode mode);
  RxStatus receive_uet(const Received& packet, const Envelope& back, const std::uint8_t* data);
  RxStatus receive_syn(const Received& packet, const Envelope& back, const std::uint8_t* data);
  RxStatus receive_credit(const Received& packet, const Envelope& back);
  RxStatus pass_to(Entry& entry, const Received& packet, const std::uint8_t* data);
  RxStatus refuse(const Received& packet, const Envelope& back, NackCode code, RxStatus status);
  void run_timers();
  void send_data(nic::FrameSink& sink);
  void write_frame(nic::FrameSink& sink, const Envelope& envelope, Segment& segment,
                   const std::uint8_t* data = nullptr);
  void send_credit(Peer& peer, ControlType type, Units value);
  Units tell_target(Peer& peer) const;
  void schedule(Entry& entry);
  void schedule(Peer& peer);
  void ask_for_credit(Peer& peer);
  void tell_observer();

  EndpointContext endpoint_;
  Time now_{};
  bool telling_ = false;
  std::map<IpAddress, Peer> peers_;
  std::vector<Entry> entries_;  // by id
  roce::Fifo<PdcId> free_ids_;
  std::size_t connection_count_ = 0;
  std::map<SynKey, PdcId> by_syn_;
  SenderCounters past_;
  roce::Fifo<std::pair<Envelope, Extent>> datagrams_;
  boost::intrusive::list<Peer, boost::intrusive::base_hook<TurnHook>> turns_;
  TimerHeap connection_timers_;
  TimerHeap credit_timers_;  // of peers that wait for credit
  CreditPacer credit_pacer_;
  nic::PauseState pause_;
};

}  // namespace weft::uet
