#pragma once

#include <map>

#include "base/random.hpp"
#include "verbs/cm/connection.hpp"

namespace weft::verbs {

/// A process's connection manager: its ids, their ports, and queue pair 1. It goes by wall time.
class Manager {
 public:
  explicit Manager(Device& device);

  /// The context and the domain that every id has. The manager needs them before its first channel.
  bool has_context() const { return context_ != nullptr; }
  void take_context(Context& context);
  ibv_context* context() const { return &context_->context; }
  ibv_pd* domain() const { return domain_; }

  CmChannel& make_channel();
  void destroy(CmChannel& channel);
  Connection& make(CmChannel& channel, void* program_context, rdma_port_space space);
  /// Also refuses the requests that a listener's program has not heard of.
  void destroy(Connection& connection);

  Bindings& bindings() { return bindings_; }
  void add_listener(Connection& listener) { listeners_.emplace(listener.service(), &listener); }
  Random& random() { return random_; }
  std::uint32_t random_psn() { return random_.next() & roce::Psn::mask; }
  /// The path for the CM messages of a connection whose data takes `path`.
  static roce::Path management_path(roce::Path path);
  void send(const cm::Message& message, const roce::Path& path);

  void receive(ByteView frame, const roce::Received& packet);
  /// The first packet has reached a queue pair.
  void on_data(roce::QpNumber number);
  void arm_by(Time wall) { next_deadline_ = std::min(next_deadline_, wall); }
  Time next_deadline() const { return next_deadline_; }
  void run_timers();
  void on_device_gone();
  void close_inherited();

 private:
  /// An address, and the id that its end of a connection has.
  using Peer = std::pair<IpAddress, std::uint32_t>;

  void on_request(const cm::Message& request, const roce::Path& way_back);
  void refuse_request(const cm::Message& request, const roce::Path& way_back, std::uint16_t reason);
  void forget_peer(const Connection& connection);
  void forget_listener(const Connection& listener);
  Connection* listener_for(std::uint64_t service, const IpAddress& destination) const;

  Device& device_;
  Random random_;
  Context* context_ = nullptr;
  Domain* domain_ = nullptr;
  Bindings bindings_;
  std::map<CmChannel*, std::unique_ptr<CmChannel>> channels_;
  std::deque<std::unique_ptr<CmChannel>> destroyed_channels_;
  std::map<std::uint32_t, std::unique_ptr<Connection>> connections_;
  std::multimap<std::uint64_t, Connection*> listeners_;  // by service
  std::map<Peer, Connection*> by_peer_;                  // the connections that a peer's request made
  std::deque<Peer> ended_;  // the latest such connections to end; a repeat of their request is stale
  std::uint32_t last_id_;
  Time next_deadline_ = never;
};

}  // namespace weft::verbs
