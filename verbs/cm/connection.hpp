#pragma once

#include <rdma/rdma_cma.h>

#include "transport/cm/handshake.hpp"
#include "verbs/cm/negotiation.hpp"

namespace weft::verbs {

class Connection;

struct CmEvent : rdma_cm_event {
  Connection* about = nullptr;  // the id that the event counts against; for a request, the listener
  std::vector<std::uint8_t> private_data;
};

using CmEvents = EventQueue<std::unique_ptr<CmEvent>>;

struct CmChannel : rdma_event_channel {
  Device* device = nullptr;
  std::shared_ptr<CmEvents> events;  // null once the channel is destroyed
};

/// An rdma_cm_id: a listener, or one end of a connection or of a datagram service's look-up. It drives the handshake,
/// and raises the id's events.
class Connection : public rdma_cm_id, public Eventful {
 public:
  enum class Stage : std::uint8_t { idle, bound, listening, resolving, address_resolved, route_resolved, handshaking };

  struct Options {
    std::uint8_t traffic_class = 0;
    bool synchronous = false;  // each call waits for its event, on a channel of its own
    std::uint32_t backlog = 0;
    /// The attributes of the queue pairs that rdma_get_request() makes.
    std::optional<ibv_qp_init_attr> accepted_queue_pair{};
  };

  Connection(Device& device, std::uint32_t id, CmChannel& events_on, void* program_context, rdma_port_space space);
  static Connection& of(rdma_cm_id* id) { return *static_cast<Connection*>(id); }

  Device& device() const { return device_; }
  Stage stage() const { return stage_; }
  Options& options() { return options_; }
  const cm::Handshake& handshake() const { return handshake_; }
  const CmRoute& cm_route() const { return route_; }
  CmNegotiation& negotiation() { return negotiation_; }
  std::uint64_t service() const { return cm::service_of(ps, route_.local().port); }
  CmEvents& events() const { return *events_; }

  void set_reusable(bool reusable);
  void set_one_family(bool one_family);
  void bind(const SocketAddress& address);
  void listen(int backlog);
  /// Never waits. An event tells how the resolution ended.
  void resolve_address(SocketAddress destination, Duration timeout);
  void resolve_route();
  void connect(const rdma_conn_param* given);
  void accept(const rdma_conn_param* given);
  void reject(ByteView private_data);
  void establish();
  void disconnect();
  void move_to(CmChannel& other);
  /// Tells the peer that the id is being destroyed, if the peer needs to know.
  void abandon();

  /// Makes a new id the passive end of a request that a listener heard.
  void take_request(Connection& listener, const cm::Message& request, const roce::Path& way_back);
  /// Keeps the hub from refusing a repeat of the request that this id is still answering, once its listener has gone.
  void claim_request();
  void receive(const cm::Message& message);
  void on_data();
  Time deadline() const { return std::min({route_.next_look(), handshake_.deadline(), next_look_at_completions_}); }
  void run_timer(Time wall);
  void close_inherited();
  void raise(rdma_cm_event_type type, int status = 0) { events_->push(event_of(type, status)); }

 private:
  bool is_reliable() const { return qp_type == IBV_QPT_RC; }
  bool is_answering() const;
  void look_for_next_hop();
  void send(const cm::Message& message);
  void on_changed();
  void act_on(const cm::Handshake::Step& step, const cm::Message* cause);
  void report_disconnect(Time wall);
  void on_reply(const cm::Message& reply);
  std::unique_ptr<CmEvent> event_of(rdma_cm_event_type type, int status, const cm::Message* cause = nullptr);

  Device& device_;
  std::shared_ptr<CmEvents> events_;
  cm::Handshake handshake_;
  CmRoute route_;
  CmNegotiation negotiation_;
  Stage stage_ = Stage::idle;
  Options options_;
  FileDescriptor request_claim_;
  Time next_look_at_completions_ = never;
  std::optional<cm::Type> teardown_;  // the type of the message that the hub holds for this connection
};

}  // namespace weft::verbs
