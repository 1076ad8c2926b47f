// rdma_cm's ids and events.

#include "verbs/abi/calls.hpp"
#include "verbs/cm/manager.hpp"

namespace weft::verbs {
namespace {

Device& own_device() {
  Device* const device = Device::of_process();
  require(device != nullptr, ENODEV);
  return *device;
}

/// The manager's context must have its calls before an id shows it to the program.
Manager& manager_of(Device& device) {
  if (!device.manager().has_context()) device.manager().take_context(open_context(device));
  return device.manager();
}

/// Calls `act(Connection&)` under the lock, and sends what comes of it.
int on_id(rdma_cm_id* id, auto act) {
  return minus_one_on_error([&] {
    Connection& connection = Connection::of(id);
    const Device::Lock lock{connection.device()};
    act(connection);
    connection.device().transmit();
  });
}

/// A synchronous id keeps the event that ends each call.
int finish(rdma_cm_id* id, int result) {
  if (result != 0 || !Connection::of(id).options().synchronous) return result;
  if (id->event != nullptr) rdma_ack_cm_event(std::exchange(id->event, nullptr));
  if (rdma_get_cm_event(id->channel, &id->event) != 0) return -1;
  if (id->event->status == 0) return 0;
  errno = id->event->event == RDMA_CM_EVENT_REJECTED ? ECONNREFUSED : std::abs(id->event->status);
  return -1;
}

void set_option(Connection& connection, int name, ByteView value) {
  Connection::Options& options = connection.options();
  const bool is_flag = name == RDMA_OPTION_ID_REUSEADDR || name == RDMA_OPTION_ID_AFONLY;
  require(name >= RDMA_OPTION_ID_TOS && name <= RDMA_OPTION_ID_ACK_TIMEOUT, ENOSYS);
  require(value.size() == (is_flag ? sizeof(int) : 1));
  if (name == RDMA_OPTION_ID_TOS) options.traffic_class = value[0];
  if (name == RDMA_OPTION_ID_REUSEADDR) connection.set_reusable(load<int>(value.data()) != 0);
  if (name == RDMA_OPTION_ID_AFONLY) connection.set_one_family(load<int>(value.data()) != 0);
  if (name != RDMA_OPTION_ID_ACK_TIMEOUT) return;
  require(connection.qp_type == IBV_QPT_RC && value[0] <= 31);
  connection.negotiation().set_ack_timeout(value[0]);
}

__be16 port_in(const sockaddr_storage& address) { return load<sockaddr_in>(&address).sin_port; }

}  // namespace
}  // namespace weft::verbs

using namespace weft::verbs;

extern "C" {

ibv_context** rdma_get_devices(int* num_devices) {
  if (num_devices != nullptr) *num_devices = 0;
  return null_on_error([&] {
    Device& device = own_device();
    const Device::Lock lock{device};
    auto** const list = new ibv_context*[2]{manager_of(device).context(), nullptr};
    if (num_devices != nullptr) *num_devices = 1;
    return list;
  });
}

void rdma_free_devices(ibv_context** list) { delete[] list; }

rdma_event_channel* rdma_create_event_channel() {
  return null_on_error([] {
    Device& device = own_device();
    const Device::Lock lock{device};
    return &manager_of(device).make_channel();
  });
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  error_of([&] {
    auto& own = *static_cast<CmChannel*>(channel);
    const Device::Lock lock{*own.device};
    own.device->manager().destroy(own);
  });
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context, rdma_port_space ps) {
  rdma_event_channel* const events_on = channel != nullptr ? channel : rdma_create_event_channel();
  if (events_on == nullptr) return -1;
  const int error = error_of([&] {
    auto& own = *static_cast<CmChannel*>(events_on);
    const Device::Lock lock{*own.device};
    Connection& connection = own.device->manager().make(own, context, ps);
    connection.options().synchronous = channel == nullptr;
    *id = &connection;
  });
  if (error == 0) return 0;
  if (channel == nullptr) rdma_destroy_event_channel(events_on);
  errno = error;
  return -1;
}

int rdma_destroy_id(rdma_cm_id* id) {
  Connection& connection = Connection::of(id);
  Device& device = connection.device();
  if (device.is_inherited()) return 0;
  if (id->event != nullptr) rdma_ack_cm_event(std::exchange(id->event, nullptr));
  return minus_one_on_error([&] {
    Device::Lock lock{device};
    lock.await_acknowledgement(connection);
    auto* const own_channel = connection.options().synchronous ? static_cast<CmChannel*>(id->channel) : nullptr;
    device.manager().destroy(connection);
    if (own_channel != nullptr) device.manager().destroy(*own_channel);
    device.transmit();
  });
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  if (channel != nullptr && id->event != nullptr) rdma_ack_cm_event(std::exchange(id->event, nullptr));
  return on_id(id, [&](Connection& connection) {
    Manager& manager = connection.device().manager();
    bool& synchronous = connection.options().synchronous;
    require(channel != nullptr || !synchronous);
    auto* const own_channel = synchronous ? static_cast<CmChannel*>(id->channel) : nullptr;
    connection.move_to(channel != nullptr ? *static_cast<CmChannel*>(channel) : manager.make_channel());
    synchronous = channel == nullptr;
    if (own_channel != nullptr) manager.destroy(*own_channel);
  });
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  auto& own = *static_cast<CmChannel*>(channel);
  return await_event(*own.device, own.events, [&](std::unique_ptr<CmEvent> taken) {
    ++taken->about->unacknowledged;
    *event = taken.release();
  });
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  return minus_one_on_error([&] {
    require(event != nullptr);
    const std::unique_ptr<CmEvent> own{static_cast<CmEvent*>(event)};
    if (own->about == nullptr) return;
    const Device::Lock lock{own->about->device()};
    own->about->device().acknowledge(*own->about, 1);
  });
}

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, std::size_t optlen) {
  return on_id(id, [&](Connection& connection) {
    require(level == RDMA_OPTION_ID, ENOSYS);
    set_option(connection, optname, {static_cast<const std::uint8_t*>(optval), optlen});
  });
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  return on_id(id, [&](Connection& connection) {
    require(addr != nullptr);
    connection.bind(SocketAddress::read(*addr));
  });
}

int rdma_listen(rdma_cm_id* id, int backlog) {
  return on_id(id, [&](Connection& connection) { connection.listen(backlog); });
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int timeout_ms) {
  const auto resolve = [&](Connection& connection) {
    require(dst_addr != nullptr);
    const SocketAddress destination = SocketAddress::read(*dst_addr);
    const bool binds = src_addr != nullptr && src_addr->sa_family != AF_UNSPEC;
    if (binds && connection.stage() == Connection::Stage::idle) connection.bind(SocketAddress::read(*src_addr));
    // Linux takes the timeout as unsigned.
    connection.resolve_address(destination, std::chrono::milliseconds{static_cast<unsigned>(timeout_ms)});
  };
  return finish(id, on_id(id, resolve));
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
  return finish(id, on_id(id, [](Connection& connection) { connection.resolve_route(); }));
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return finish(id, on_id(id, [&](Connection& connection) { connection.connect(conn_param); }));
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const int result = on_id(id, [&](Connection& connection) { connection.accept(conn_param); });
  return id->qp_type == IBV_QPT_RC ? finish(id, result) : result;
}

int rdma_reject(rdma_cm_id* id, const void* private_data, std::uint8_t private_data_len) {
  const weft::ByteView data{static_cast<const std::uint8_t*>(private_data),
                            private_data != nullptr ? private_data_len : 0U};
  return on_id(id, [&](Connection& connection) { connection.reject(data); });
}

int rdma_establish(rdma_cm_id* id) {
  return on_id(id, [](Connection& connection) { connection.establish(); });
}

int rdma_notify(rdma_cm_id* id, ibv_event_type event) {
  return on_id(id, [&](Connection& connection) {
    require(event == IBV_EVENT_COMM_EST);
    connection.on_data();
  });
}

int rdma_disconnect(rdma_cm_id* id) {
  bool has_news = true;
  const int result = on_id(id, [&](Connection& connection) {
    connection.disconnect();
    has_news = connection.handshake().state() != weft::cm::Handshake::State::closed || !connection.events().empty();
  });
  return has_news ? finish(id, result) : result;
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* qp_attr, int* qp_attr_mask) {
  return on_id(id, [&](Connection& connection) { *qp_attr_mask = connection.negotiation().attributes_for(*qp_attr); });
}

__be16 rdma_get_src_port(rdma_cm_id* id) { return port_in(id->route.addr.src_storage); }
__be16 rdma_get_dst_port(rdma_cm_id* id) { return port_in(id->route.addr.dst_storage); }
}
