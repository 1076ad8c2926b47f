#pragma once

#include <deque>
#include <memory>

#include "lab/model/lab.hpp"
#include "lab/sim/frame_maker.hpp"
#include "lab/sim/records.hpp"
#include "qos/credit_link.hpp"
#include "qos/pause_sender.hpp"
#include "qos/shaper.hpp"
#include "transport/nic/nic.hpp"
#include "transport/uet/endpoint.hpp"

namespace weft::lab {

/// What stands in for a host's NIC when real programs are behind it, or shares the link with it to feed reduction
/// trees.
class Station {
 public:
  virtual ~Station() = default;
  virtual void receive(ByteView frame, Time now) = 0;
  virtual bool transmit(Time now, nic::FrameSink& sink) = 0;
  virtual Time next_deadline() const = 0;
};

/// A host: an emulated RoCE NIC or UET endpoint, or a station, and, once a fault asks for them, a receive buffer and
/// the pause frames that guard it.
class Host {
 public:
  /// The references must outlive it.
  Host(const Lab& lab, NodeId id, FrameMaker& frames, roce::Memory& memory, nic::Observer& observer);
  Host(const Lab& lab, NodeId id, FrameMaker& frames, std::unique_ptr<uet::Endpoint> endpoint)
      : frames_{frames}, mac_{mac_of(lab, id)}, uet_{std::move(endpoint)}, lab_{lab}, id_{id} {}
  Host(const Lab& lab, NodeId id, FrameMaker& frames, Station& station)
      : frames_{frames}, mac_{mac_of(lab, id)}, station_{&station}, lab_{lab}, id_{id} {}

  nic::Nic& nic() { return *nic_; }
  const NamedDrops& drops() const { return drops_; }

  // Before the first frame.
  /// Takes up credit-based flow control, with the lanes of its switch's port.
  void use_credits();
  /// It must outlive the host.
  void add_reducer(Station& reducer) { extras().reducer = &reducer; }
  Duration time_starved(Time now) const { return credits() != nullptr ? credits()->time_starved(now) : Duration{}; }

  // Each of these reads what the one before it fetches, so they are for three turns in a row.
  void prefetch() const { prefetch_between(this, &nic_); }
  void prefetch_endpoint() const {
    if (uet_) prefetch_all(*uet_);
  }
  void prefetch_connections() const {
    if (uet_) uet_->prefetch_connections();
  }

  void receive(Packet packet, Time now);
  /// Gives the frame that starts at `now`, if the link is free and there is one.
  Packet transmit(Time now, Time link_free_at);
  Time next_deadline(Time link_free_at) const {
    if (extras_) [[unlikely]]
      return deadline_with_extras(link_free_at);
    const Time wanted = nic_ ? nic_->next_deadline() : uet_ ? uet_->next_deadline() : station_->next_deadline();
    const Time sending = std::max(wanted, link_free_at);
    return intake_ ? std::min(sending, intake_deadline(link_free_at)) : sending;
  }

  /// With no rate, it takes frames as they come.
  void set_receive_rate(std::optional<Rate> rate);
  void set_storm(PrioritySet priorities);

 private:
  struct Intake {
    explicit Intake(const PortProfile& port) : pauses{port} {}

    std::deque<Packet> frames;
    Bytes depth;
    Shaper drain{std::nullopt};
    std::optional<Rate> rate;  // when it is slow
    PrioritySet full;
    PrioritySet storm;
    PauseSender pauses;
    PortCounters counters;
  };

  struct Extras {
    std::optional<CreditLink> credits;
    Station* reducer = nullptr;
    bool reducer_goes_next = false;
  };

  static MacAddress mac_of(const Lab& lab, NodeId id) { return Addressing::mac_of(lab.topology.uplink_of(id)); }
  bool is_for_another(const Packet& packet) const;
  PortProfile own_port() const;
  Extras& extras();
  CreditLink* credits() const { return extras_ && extras_->credits ? &*extras_->credits : nullptr; }
  CreditLink::Held held_by_lane() const;
  PrioritySet starved() const { return credits() != nullptr ? credits()->starved() : PrioritySet{}; }
  bool counts_credit(const Packet& packet, Time now);
  Priority priority_of(const Packet& packet) const;
  Time deadline_with_extras(Time link_free_at) const;
  Packet transmit_with_extras(Time now);
  Packet flow_control_frame(ByteView fields);
  PrioritySet pauses_wanted() const;
  Intake& intake();
  Time intake_deadline(Time link_free_at) const;
  void buffer(Packet packet);
  void drain(Time now);
  void hold_back_uet();
  void deliver(const Packet& packet, Time now);

  std::unique_ptr<Intake> intake_;
  std::unique_ptr<Extras> extras_;
  FrameMaker& frames_;
  MacAddress mac_;
  std::unique_ptr<uet::Endpoint> uet_;
  Station* station_ = nullptr;
  std::optional<nic::Nic> nic_;
  const Lab& lab_;
  NodeId id_;
  NamedDrops drops_;
};

}  // namespace weft::lab
