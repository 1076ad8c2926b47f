#pragma once

#include <rdma/rdma_cma.h>

#include "transport/cm/handshake.hpp"
#include "verbs/cm/local_port.hpp"
#include "verbs/device/next_hop.hpp"
#include "verbs/device/objects.hpp"

namespace weft::verbs {

class Connection;

struct CmEvent : rdma_cm_event {
  Connection* about = nullptr;  // the listener, for a request
  std::vector<std::uint8_t> private_data;
};

using CmEvents = EventQueue<std::unique_ptr<CmEvent>>;

struct CmChannel : rdma_event_channel {
  Device* device = nullptr;
  std::shared_ptr<CmEvents> events;  // null once it is destroyed
};

/// An rdma_cm_id: a listener, or one end of a connection or of a datagram service's look-up.
class Connection : public rdma_cm_id, public Eventful {
 public:
  enum class Stage : std::uint8_t { idle, bound, listening, resolving, address_resolved, route_resolved, talking };

  struct Options {
    std::uint8_t traffic_class = 0;
    std::uint8_t ack_timeout = 16;  // 268 ms
    bool synchronous = false;       // each call waits for its event, on a channel of its own
    std::uint32_t backlog = 0;
    /// For the queue pairs that rdma_get_request() makes.
    std::optional<ibv_qp_init_attr> accepted_queue_pair{};
  };

  Connection(Device& device, std::uint32_t id, CmChannel& events_on, void* program_context, rdma_port_space space);
  static Connection& of(rdma_cm_id* id) { return *static_cast<Connection*>(id); }

  Device& device() const { return device_; }
  Stage stage() const { return stage_; }
  Options& options() { return options_; }
  const cm::Handshake& handshake() const { return handshake_; }
  const SocketAddress& local() const { return local_; }
  const SocketAddress& remote() const { return remote_; }
  std::uint64_t service() const { return cm::service_of(ps, local_.port); }
  CmEvents& events() const { return *events_; }

  void set_reusable(bool reusable);
  void set_one_family(bool one_family);
  void bind(const SocketAddress& address);
  void listen(int backlog);
  /// Never waits: an event tells how it ended.
  void resolve_address(SocketAddress destination, Duration timeout);
  void resolve_route();
  void connect(const rdma_conn_param* given);
  void accept(const rdma_conn_param* given);
  void reject(ByteView private_data);
  void establish();
  void disconnect();
  void move_to(CmChannel& other);
  /// Tells the peer, if it needs to know.
  void abandon();

  /// Fills in what takes its queue pair to the state that `attributes` names, and returns the mask.
  int attributes_for(ibv_qp_attr& attributes) const;
  /// It then moves the queue pair through its states.
  void adopt(QueuePair& queue_pair);
  roce::QpNumber own_queue_pair() const { return sent_.qp; }

  /// Whether this listener is for a request to that address.
  bool hears(const IpAddress& destination) const { return port_.hears(destination); }
  /// Makes a new one the end for a request that a listener heard.
  void take_request(Connection& listener, const cm::Message& request, const roce::Path& way_back);
  /// Its listener is going, so this keeps the hub from refusing a repeat of a request that it is still answering.
  void claim_request();
  void receive(const cm::Message& message);
  void on_data();
  Time deadline() const {
    return search_ ? search_->next_look() : std::min(handshake_.deadline(), next_look_at_completions_);
  }
  void run_timer(Time wall);
  void close_inherited();
  void raise(rdma_cm_event_type type, int status = 0) { events_->push(event_of(type, status)); }

 private:
  bool is_reliable() const { return qp_type == IBV_QPT_RC; }
  bool is_answering() const;
  void look_for_next_hop();
  void attach_to_device();
  void show_addresses();
  void show_route();
  void require_own(const IpAddress& address) const;
  ibv_ah_attr address_attributes() const;
  roce::Path path() const;
  cm::Message offer(cm::Type type, const rdma_conn_param* given, std::size_t reserved) const;
  void move_queue_pair(std::initializer_list<ibv_qp_state> states);
  void send(const cm::Message& message);
  void on_changed();
  void act_on(const cm::Handshake::Step& step, const cm::Message* cause);
  void tell_of_disconnect(Time wall);
  void on_reply(const cm::Message& reply);
  std::unique_ptr<CmEvent> event_of(rdma_cm_event_type type, int status, const cm::Message* cause = nullptr);

  Device& device_;
  std::shared_ptr<CmEvents> events_;
  cm::Handshake handshake_;
  std::uint32_t own_psn_;  // the first that it expects
  Stage stage_ = Stage::idle;
  Options options_;
  SocketAddress local_;
  SocketAddress remote_;
  LocalPort port_;  // one that a listener accepted holds none, as in Linux
  FileDescriptor request_claim_;
  std::optional<NextHopSearch> search_;
  IpAddress source_;  // that the route to remote_ has
  MacAddress next_hop_{};
  ibv_sa_path_rec path_record_{};
  roce::QpNumber queue_pair_ = 0;  // by number, since the program may destroy it behind its back
  Time next_look_at_completions_ = never;
  bool passive_ = false;
  cm::Message sent_;                  // its own request or reply
  cm::Message heard_;                 // and its peer's
  std::optional<cm::Type> farewell_;  // that the hub holds
};

}  // namespace weft::verbs
