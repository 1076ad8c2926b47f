#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <utility>

#include "transport/uet/connection.hpp"
#include "transport/uet/credit_pacer.hpp"

namespace weft::uet {

using TurnHook = boost::intrusive::list_base_hook<boost::intrusive::tag<struct PeerTurn>>;

/// All that an endpoint keeps for one far address.
struct Peer : Timer, CreditAccount, TurnHook {
  Peer(const Envelope& way, EndpointContext& endpoint)
      : envelope{way},
        context{*endpoint.profile.congestion, endpoint.controls, endpoint.profile.network, endpoint.profile.sender,
                endpoint.random.next()} {}

  /// The cumulative credit that would cover as much of the backlog as the window can take.
  Units credit_target() const {
    return context.credit_target(std::min(backlog, context.window() + context.network().mtu));
  }

  Envelope envelope;
  CongestionContext context;
  boost::intrusive::list<Connection> ready;  // the connections that have a packet to send, in turn
  Bytes backlog;
  Units target_told;  // in the last request for credit
  Time told_at = long_ago;
  unsigned unanswered_requests = 0;  // repeats of a request for credit, since the peer last answered one
  unsigned fruitless_requests = 0;   // repeats since the peer last gave credit, whether it answered or not
};

/// An endpoint's peers and connections.
class ConnectionTable {
 public:
  struct Entry {
    std::unique_ptr<Connection> connection;
    Peer* peer = nullptr;
    Bytes backlog;  // the connection's part of Peer::backlog
  };

  explicit ConnectionTable(EndpointContext& endpoint) : endpoint_{endpoint}, entries_(1) {}
  ConnectionTable(const ConnectionTable&) = delete;
  ConnectionTable& operator=(const ConnectionTable&) = delete;
  ~ConnectionTable();

  /// Counts the connections that peers opened, too.
  std::size_t size() const { return size_; }
  bool is_full() const { return size_ >= endpoint_.profile.max_connections; }

  const Connection* find(PdcId id) const { return id < entries_.size() ? entries_[id].connection.get() : nullptr; }
  /// Throws std::invalid_argument when there is no such connection.
  const Entry& at(PdcId id) const;
  Entry& at(PdcId id) { return const_cast<Entry&>(std::as_const(*this).at(id)); }
  /// The connection that an earlier SYN packet from the same initiator opened, or null.
  Entry* find_by_syn(const IpAddress& initiator, const Pds& syn);
  /// `remote` is zero for a connection that this endpoint initiates.
  Entry& add(Peer& peer, PdcId remote, Psn start, Mode mode);
  void remove(Entry& entry);

  const Peer* find_peer(const IpAddress& address) const;
  /// Whether the peer is known, or there is room for one more.
  bool admits_peer(const IpAddress& address) const {
    return peers_.size() < endpoint_.profile.max_connections || peers_.contains(address);
  }
  /// Adds the peer if it is new.
  Peer& peer_at(const Envelope& envelope) {
    return peers_.try_emplace(envelope.destination, envelope, endpoint_).first->second;
  }

  /// The sums for all connections, past and present.
  SenderCounters totals() const;
  /// Starts to fetch the state of the first few connections.
  void prefetch() const;

 private:
  /// A target's connection, as a SYN packet names it: the initiator's address, its id and its first PSN.
  using SynKey = std::tuple<IpAddress, PdcId, std::uint32_t>;

  EndpointContext& endpoint_;
  std::map<IpAddress, Peer> peers_;
  std::vector<Entry> entries_;  // by id; no connection has the id 0
  roce::Fifo<PdcId> free_ids_;
  std::size_t size_ = 0;
  std::map<SynKey, PdcId> by_syn_;
  SenderCounters removed_;  // the sums for connections that have gone
};

}  // namespace weft::uet
