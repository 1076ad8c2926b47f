#include "verbs/cm/manager.hpp"

#include <random>

#include "verbs/device/device.hpp"
#include "verbs/device/queue_pair.hpp"

namespace weft::verbs {
namespace {

constexpr std::size_t peers_remembered = 1024;
constexpr std::size_t channels_remembered = 64;

}  // namespace

Manager::Manager(Device& device)
    : device_{device}, random_{std::random_device{}()}, last_id_{static_cast<std::uint32_t>(random_.next())} {}

void Manager::take_context(Context& context) {
  domain_ = context.domains.make(&context.context);
  context_ = &context;
}

CmChannel& Manager::make_channel() {
  auto channel = std::make_unique<CmChannel>();
  channel->device = &device_;
  channel->events = std::make_shared<CmEvents>();
  channel->fd = channel->events->fd();
  CmChannel* const made = channel.get();
  return *channels_.emplace(made, std::move(channel)).first->second;
}

/// Programs such as rping destroy a channel while another thread is on its way back to wait on it.
void Manager::destroy(CmChannel& channel) {
  auto node = channels_.extract(&channel);
  require(!node.empty());
  channel.events.reset();
  destroyed_channels_.push_back(std::move(node.mapped()));
  if (destroyed_channels_.size() > channels_remembered) destroyed_channels_.pop_front();
}

Connection& Manager::make(CmChannel& channel, void* program_context, rdma_port_space space) {
  require(space == RDMA_PS_TCP || space == RDMA_PS_UDP, EOPNOTSUPP);
  require(channel.events != nullptr, EBADF);
  require(connections_.size() < max_objects, ENOMEM);
  while (true) {
    const std::uint32_t id = std::uint32_t{device_.link().slot()} << 24 | (++last_id_ & 0xff'ffff);
    if (connections_.contains(id)) continue;
    auto connection = std::make_unique<Connection>(device_, id, channel, program_context, space);
    return *connections_.emplace(id, std::move(connection)).first->second;
  }
}

void Manager::destroy(Connection& connection) {
  const auto is_its_own = [&](const auto& event) { return event->about == &connection; };
  for (const auto& event : connection.events().extract(is_its_own)) {
    if (event->id != &connection) destroy(Connection::of(event->id));
  }
  connection.abandon();
  forget_peer(connection);
  if (connection.stage() == Connection::Stage::listening) forget_listener(connection);
  connections_.erase(connection.handshake().id());
}

void Manager::forget_listener(const Connection& listener) {
  std::erase_if(listeners_, [&](const auto& entry) { return entry.second == &listener; });
  for (const auto& [peer, connection] : by_peer_) {
    if (connection->service() == listener.service()) connection->claim_request();
  }
}

Connection* Manager::listener_for(std::uint64_t service, const IpAddress& destination) const {
  for (auto [each, end] = listeners_.equal_range(service); each != end; ++each) {
    if (each->second->cm_route().port().hears(destination)) return each->second;
  }
  return nullptr;
}

void Manager::forget_peer(const Connection& connection) {
  const Peer peer{connection.cm_route().remote().address, connection.handshake().remote_id()};
  const auto found = by_peer_.find(peer);
  if (found == by_peer_.end() || found->second != &connection) return;
  by_peer_.erase(found);
  // A look-up may be answered twice.
  if (connection.ps == RDMA_PS_TCP) ended_.push_back(peer);
  if (ended_.size() > peers_remembered) ended_.pop_front();
}

roce::Path Manager::management_path(roce::Path path) {
  if (path.source_port == 0) path.source_port = roce::source_port_for(cm::management_qp, cm::management_qp);
  path.traffic_class = path.traffic_class.with(Ecn::not_ect);
  return path;
}

void Manager::send(const cm::Message& message, const roce::Path& path) {
  device_.link().send({device_.now(), cm::frame_of(message, management_path(path))});
}

/// The hub has checked the ICRC.
void Manager::receive(ByteView frame, const roce::Received& packet) {
  const std::optional<cm::Message> message = cm::message_in(packet);
  if (!message) return;
  const roce::Path way_back = cm::path_back(frame, packet);
  // A connection outlives its address, as its queue pair does, so that it can still be ended.
  const auto found = connections_.find(message->remote_id);
  if (found != connections_.end() && found->second->cm_route().local().address == way_back.source &&
      found->second->cm_route().remote().address == way_back.destination) {
    return found->second->receive(*message);
  }
  if (!device_.current_addresses().index_of(way_back.source)) return;
  if (message->remote_id == 0) {
    const auto known = by_peer_.find({way_back.destination, message->local_id});
    if (known != by_peer_.end()) return known->second->receive(*message);
    if (message->opens()) on_request(*message, way_back);
    return;
  }
  if (const std::optional<cm::Message> answer = cm::answer_to_stray(*message)) send(*answer, way_back);
}

void Manager::on_request(const cm::Message& request, const roce::Path& way_back) {
  // Every program on the host sees each request. The hub answers those that none listens for.
  Connection* const listener = listener_for(request.service, way_back.source);
  if (listener == nullptr) return;
  const bool connects = request.type == cm::Type::request;
  if (connects != (listener->ps == RDMA_PS_TCP)) return send(*cm::answer_to_stray(request), way_back);
  const Peer peer{way_back.destination, request.local_id};
  if (connects && std::ranges::count(ended_, peer) > 0) return refuse_request(request, way_back, cm::reason::stale);
  if (request.transport != 0) return refuse_request(request, way_back, cm::reason::wrong_transport);
  if (connects &&
      (request.mtu_code < IBV_MTU_256 || request.mtu_code > mtu_code_for(device_.settings().reliability.mtu))) {
    return refuse_request(request, way_back, cm::reason::wrong_mtu);
  }
  // The peer will ask again.
  const auto is_waiting = [&](const auto& event) { return event->about == listener; };
  if (listener->events().count(is_waiting) >= listener->options().backlog || connections_.size() >= max_objects) return;
  auto& channel = *static_cast<CmChannel*>(listener->channel);
  if (!channels_.contains(&channel)) return;
  Connection& connection = make(channel, listener->context, listener->ps);
  by_peer_[peer] = &connection;
  connection.take_request(*listener, request, way_back);
}

void Manager::refuse_request(const cm::Message& request, const roce::Path& way_back, std::uint16_t reason) {
  cm::Message answer = request.answer(cm::Type::reject);
  answer.reason = reason;
  send(answer, way_back);
}

void Manager::on_data(roce::QpNumber number) {
  for (const auto& [peer, connection] : by_peer_) {
    if (connection->negotiation().offered_queue_pair() == number) connection->on_data();
  }
}

void Manager::run_timers() {
  if (next_deadline_ == never || monotonic_now() < next_deadline_) return;
  next_deadline_ = never;
  for (const auto& [id, connection] : connections_) {
    connection->run_timer(monotonic_now());
    arm_by(connection->deadline());
  }
}

void Manager::on_device_gone() {
  for (const auto& [id, connection] : connections_) connection->raise(RDMA_CM_EVENT_DEVICE_REMOVAL);
}

void Manager::close_inherited() {
  bindings_.close_inherited();
  for (const auto& [id, connection] : connections_) connection->close_inherited();
}

}  // namespace weft::verbs
