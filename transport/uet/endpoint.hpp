#pragma once

#include "transport/nic/interface.hpp"
#include "transport/nic/pause_state.hpp"
#include "transport/uet/dispatcher.hpp"

namespace weft::uet {

/// Where a connection leads.
struct Destination {
  Envelope envelope;
  Mode mode = Mode::rud;
  std::optional<Rate> speed{};       // of the far end's link, when that is slower
  std::optional<Rate> rate_limit{};  // on the wire
};

/// A UET endpoint with one port: SES over PDS. Times must never go back. A call that names a missing connection, or
/// memory that it may not use, throws std::invalid_argument.
class Endpoint {
 public:
  /// The memory and the observer must outlive the endpoint.
  Endpoint(const EndpointProfile& profile, Memory& memory, Observer& observer);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  /// Sends nothing: the first message opens the PDC. Throws std::length_error when `max_connections` are open.
  PdcId open(const Destination& destination);
  void post(PdcId id, const Request& request, Time now);
  /// Closes the connection once its messages are complete. The id must not be used again.
  void close(PdcId id, Time now);
  /// Sends one packet with no connection, which nothing acknowledges.
  void post_datagram(const Envelope& envelope, const Extent& source);

  /// Slows the senders, for an owner that takes frames more slowly than its link brings them. `rate` is the fastest
  /// that credit is given, and `back_pressure`, up to max_back_pressure, says how hard windows are to shrink.
  void hold_back(std::optional<Rate> rate, std::uint8_t back_pressure) {
    const Rate speed = endpoint_.profile.network.speed;
    credit_.set_grant_rate(std::min(rate.value_or(speed), speed));
    endpoint_.back_pressure = back_pressure;
  }

  // These three behave as those of nic::Nic do, with the CRC in place of the ICRC.
  RxStatus receive(ByteView head, std::size_t size, Time now);
  bool transmit(Time now, nic::FrameSink& sink);
  Time next_deadline() const;

  void prefetch_connections() const { connections_.prefetch(); }

  const Connection& connection(PdcId id) const { return *connections_.at(id).connection; }
  const Connection* find(PdcId id) const { return connections_.find(id); }
  std::size_t connection_count() const { return connections_.size(); }
  SenderCounters totals() const { return connections_.totals(); }
  /// Null for a peer that the endpoint has had no dealings with.
  const CongestionContext* congestion(const IpAddress& address) const {
    const Peer* peer = connections_.find_peer(address);
    return peer != nullptr ? &peer->context : nullptr;
  }

 private:
  void send_data(nic::FrameSink& sink);
  void write_frame(nic::FrameSink& sink, const Envelope& envelope, Segment& segment,
                   const std::uint8_t* data = nullptr);
  void tell_observer();

  EndpointContext endpoint_;
  Time now_{};
  bool telling_ = false;
  ConnectionTable connections_{endpoint_};  // before the two lists of peers below, which must let go of them first
  CreditExchange credit_{endpoint_};
  Scheduler scheduler_{connections_, credit_};
  Dispatcher dispatcher_{endpoint_, connections_, credit_, scheduler_};
  roce::Fifo<std::pair<Envelope, Extent>> datagrams_;
  nic::PauseState pause_;
};

}  // namespace weft::uet
