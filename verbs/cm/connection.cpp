#include "verbs/cm/connection.hpp"

#include "verbs/cm/manager.hpp"
#include "verbs/device/device.hpp"
#include "verbs/device/queue_pair.hpp"
#include "verbs/hub/identity.hpp"

namespace weft::verbs {
namespace {

using State = cm::Handshake::State;
using News = cm::Handshake::News;

constexpr std::uint8_t max_retries = 7;
constexpr std::uint8_t rnr_timer = 0;  // 655 ms, as in Linux, so that a few retries outlast a late receiver
constexpr std::uint32_t largest_backlog = 1024;
/// How long a program that was polling may wait for a core, and how often a disconnect that waits for it looks.
constexpr Duration longest_gap_between_polls = std::chrono::milliseconds{100};
constexpr Duration completion_check_interval = std::chrono::milliseconds{1};

std::uint8_t depth_of(std::uint8_t asked, std::uint8_t otherwise) {
  require(asked <= max_reads || asked == RDMA_MAX_RESP_RES);
  return asked == RDMA_MAX_RESP_RES ? std::min(otherwise, max_reads) : asked;
}

}  // namespace

Connection::Connection(Device& device, std::uint32_t id, CmChannel& events_on, void* program_context,
                       rdma_port_space space)
    : rdma_cm_id{},
      device_{device},
      events_{events_on.events},
      handshake_{id},
      own_psn_{device.manager().random_psn()},
      port_{device.manager().bindings()} {
  channel = &events_on;
  context = program_context;
  ps = space;
  qp_type = space == RDMA_PS_TCP ? IBV_QPT_RC : IBV_QPT_UD;
}

void Connection::set_reusable(bool reusable) {
  require(reusable || stage_ == Stage::idle);
  port_.set_reusable(reusable);
}

void Connection::set_one_family(bool one_family) {
  require(stage_ <= Stage::bound);
  port_.set_one_family(one_family);
}

void Connection::require_own(const IpAddress& address) const {
  require(!address.is_host() || device_.current_addresses().index_of(address), EADDRNOTAVAIL);
}

void Connection::bind(const SocketAddress& address) {
  require(stage_ == Stage::idle);
  require_own(address.address);
  local_ = {address.address, port_.bind(ps, address, device_.manager().random())};
  stage_ = Stage::bound;
  if (local_.address.is_host()) attach_to_device();
  show_addresses();
}

void Connection::listen(int backlog) {
  if (stage_ == Stage::idle) bind({});
  require(stage_ == Stage::bound || stage_ == Stage::listening);
  if (stage_ == Stage::bound) {
    port_.listen();
    device_.manager().add_listener(*this);
  }
  options_.backlog = backlog > 0 ? std::min(static_cast<std::uint32_t>(backlog), largest_backlog) : largest_backlog;
  stage_ = Stage::listening;
}

void Connection::attach_to_device() {
  verbs = device_.manager().context();
  port_num = the_port;
  if (pd == nullptr) pd = device_.manager().domain();
}

void Connection::show_addresses() {
  rdma_addr& shown = route.addr;
  local_.write(shown.src_storage);
  store(shown.addr.ibaddr.sgid.raw, gid_of(local_.address));
  shown.addr.ibaddr.pkey = roce::default_partition;
  if (stage_ < Stage::address_resolved) return;
  remote_.write(shown.dst_storage);
  store(shown.addr.ibaddr.dgid.raw, gid_of(remote_.address));
}

void Connection::resolve_address(SocketAddress destination, Duration timeout) {
  require(stage_ <= Stage::bound);
  const Addresses& addresses = device_.current_addresses();
  // As in Linux, the loopback and the wildcard stand for the port's own address.
  if (!destination.address.is_host()) destination.address = addresses.first().value_or(destination.address);
  require(!local_.address.is_host() || local_.address.family() == destination.address.family());
  // A dilated lab slows ARP, and the program's timeout knows nothing of that.
  const Duration slowed = std::min(timeout, NextHopSearch::kernels_patience) * device_.settings().dilation;
  timeout = std::max(timeout, std::min(slowed, NextHopSearch::kernels_patience));
  std::optional<NextHopSearch> search;
  try {
    require_own(local_.address);
    source_ = addresses.source_for(destination.address);
    search.emplace(addresses, destination.address, timeout);
  } catch (const std::system_error& error) {
    return raise(RDMA_CM_EVENT_ADDR_ERROR, -error.code().value());
  }
  if (stage_ == Stage::idle) bind({source_});
  remote_ = destination;
  search_ = search;
  stage_ = Stage::resolving;
  look_for_next_hop();
}

void Connection::look_for_next_hop() {
  try {
    const std::optional<MacAddress> found = search_->look();
    if (!found) return device_.manager().arm_by(search_->next_look());
    next_hop_ = *found;
    if (!local_.address.is_host()) {
      port_.narrow_to(source_);
      local_.address = source_;
    }
  } catch (const std::system_error& error) {
    search_.reset();
    stage_ = Stage::bound;
    return raise(RDMA_CM_EVENT_ADDR_ERROR, -error.code().value());
  }
  search_.reset();
  stage_ = Stage::address_resolved;
  attach_to_device();
  show_addresses();
  raise(RDMA_CM_EVENT_ADDR_RESOLVED);
}

void Connection::resolve_route() {
  require(stage_ == Stage::address_resolved);
  stage_ = Stage::route_resolved;
  path_record_.mtu = mtu_code_for(device_.settings().reliability.mtu);
  path_record_.traffic_class = device_.addresses().traffic_class_for(options_.traffic_class).bits;
  path_record_.flow_label = htobe32((local_.port * 31U + remote_.port) & Ipv6Header::flow_label_mask);  // as Linux
  show_route();
  raise(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void Connection::show_route() {
  path_record_.sgid = route.addr.addr.ibaddr.sgid;
  path_record_.dgid = route.addr.addr.ibaddr.dgid;
  path_record_.hop_limit = default_hop_limit;
  path_record_.pkey = roce::default_partition;
  path_record_.reversible = path_record_.numb_path = 1;
  route.path_rec = &path_record_;
  route.num_paths = 1;
}

ibv_ah_attr Connection::address_attributes() const {
  ibv_ah_attr address{};
  // An address that has been removed gets an index past the table, which no queue pair or address handle accepts.
  const std::uint8_t index = device_.addresses().index_of(local_.address).value_or(max_gids);
  address.grh = {path_record_.dgid, be32toh(path_record_.flow_label), index, path_record_.hop_limit,
                 path_record_.traffic_class};
  address.is_global = 1;
  address.port_num = the_port;
  return address;
}

roce::Path Connection::path() const {
  return device_.addresses().path_from(local_.address, address_attributes(), next_hop_);
}

/// What a request and a reply have in common. The first `reserved` bytes of private data are not the program's.
cm::Message Connection::offer(cm::Type type, const rdma_conn_param* given, std::size_t reserved) const {
  const rdma_conn_param usual{nullptr, 0, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH, 0, max_retries, max_retries, 0, 0};
  const rdma_conn_param& asked = given != nullptr ? *given : usual;
  const QueuePair* const own = device_.find(queue_pair_);
  require(reserved + asked.private_data_len <= cm::private_size(type));
  cm::Message message{
      .type = type,
      .guid = guid_for(device_.settings().mac),
      .qp = own != nullptr ? own->number() : asked.qp_num,
      .psn = own_psn_,
      .queue_key = is_reliable() ? 0U : RDMA_UDP_QKEY,
      .responder_resources = depth_of(asked.responder_resources, passive_ ? heard_.initiator_depth : max_reads),
      .initiator_depth = depth_of(asked.initiator_depth, passive_ ? heard_.responder_resources : max_reads),
      .retries = std::min(asked.retry_count, max_retries),
      .rnr_retries = std::min(asked.rnr_retry_count, max_retries),
      .flow_control = asked.flow_control != 0,
      .shared_receives = own != nullptr ? own->qp_base.srq != nullptr : asked.srq != 0,
      .private_data = std::vector<std::uint8_t>(reserved)};
  const auto* const data = static_cast<const std::uint8_t*>(asked.private_data);
  if (data != nullptr) message.private_data.insert(message.private_data.end(), data, data + asked.private_data_len);
  return message;
}

void Connection::connect(const rdma_conn_param* given) {
  require(stage_ == Stage::route_resolved);
  require_own(local_.address);
  sent_ = offer(is_reliable() ? cm::Type::request : cm::Type::resolve_request, given, sizeof(cm::IpHeader));
  store(sent_.private_data.data(), cm::IpHeader::make(local_.address, local_.port, remote_.address));
  sent_.service = cm::service_of(ps, remote_.port);
  sent_.mtu_code = path_record_.mtu;
  sent_.ack_timeout = options_.ack_timeout;
  sent_.local_gid = gid_of(local_.address);
  sent_.remote_gid = gid_of(remote_.address);
  sent_.flow_label = be32toh(path_record_.flow_label);
  sent_.traffic_class = path_record_.traffic_class;
  sent_.hop_limit = path_record_.hop_limit;
  stage_ = Stage::talking;
  send(handshake_.ask(sent_, monotonic_now()));
}

void Connection::take_request(Connection& listener, const cm::Message& request, const roce::Path& way_back) {
  handshake_.take(request);
  heard_ = request;
  passive_ = true;
  stage_ = Stage::talking;
  options_.ack_timeout = request.ack_timeout;
  local_ = {way_back.source, listener.local_.port};
  remote_ = {way_back.destination, header<cm::IpHeader>(request.private_data.data()).source_port};
  next_hop_ = way_back.destination_mac;
  path_record_.mtu =
      is_reliable() ? request.mtu_code : static_cast<std::uint8_t>(mtu_code_for(device_.settings().reliability.mtu));
  path_record_.traffic_class = request.traffic_class != 0 ? request.traffic_class : listener.options_.traffic_class;
  path_record_.flow_label = htobe32(request.flow_label);
  attach_to_device();
  show_addresses();
  show_route();
  on_changed();

  std::unique_ptr<CmEvent> news = event_of(RDMA_CM_EVENT_CONNECT_REQUEST, 0, &request);
  news->listen_id = news->about = &listener;
  events_->push(std::move(news));
}

bool Connection::is_answering() const {
  return handshake_.state() == State::request_received || handshake_.state() == State::reply_sent;
}

void Connection::claim_request() {
  if (!is_answering() || request_claim_.get() >= 0) return;
  request_claim_ = bind_abstract_name(request_claim(remote_.address, handshake_.remote_id()));
}

void Connection::close_inherited() {
  port_.close_inherited();
  request_claim_ = FileDescriptor{};
}

void Connection::accept(const rdma_conn_param* given) {
  if (handshake_.state() == State::reply_received) return establish();
  require(handshake_.state() == State::request_received);
  sent_ = offer(is_reliable() ? cm::Type::reply : cm::Type::resolve_reply, given, 0);
  if (is_reliable()) move_queue_pair({IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS});
  send(handshake_.accept(sent_, monotonic_now()));
}

void Connection::reject(ByteView private_data) {
  require(handshake_.state() == State::request_received || handshake_.state() == State::reply_received);
  require(private_data.size() <= cm::private_size(is_reliable() ? cm::Type::reject : cm::Type::resolve_reply));
  send(handshake_.refuse({private_data.begin(), private_data.end()}));
}

void Connection::establish() {
  require(handshake_.state() == State::reply_received);
  send(handshake_.confirm());
}

void Connection::disconnect() {
  const State state = handshake_.state();
  require(is_reliable() && (state == State::reply_sent || state >= State::established));
  if (QueuePair* const own = device_.find(queue_pair_)) own->fail();
  if (state <= State::established) send(handshake_.disconnect(monotonic_now()));
}

void Connection::abandon() {
  if (const std::optional<cm::Message> farewell = handshake_.farewell()) send(*farewell);
  if (farewell_) device_.link().leave_farewell(handshake_.id(), {});
}

void Connection::move_to(CmChannel& other) {
  for (auto& news : events_->extract([&](const auto& each) { return each->about == this; })) {
    of(news->id).channel = &other;
    of(news->id).events_ = other.events;
    other.events->push(std::move(news));
  }
  channel = &other;
  events_ = other.events;
}

int Connection::attributes_for(ibv_qp_attr& attributes) const {
  const ibv_qp_state state = attributes.qp_state;
  require(verbs != nullptr && state >= IBV_QPS_INIT && state <= IBV_QPS_RTS);
  if (state == IBV_QPS_INIT) {
    attributes.pkey_index = 0;
    attributes.port_num = the_port;
    attributes.qkey = RDMA_UDP_QKEY;
    attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | (is_reliable() ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
  }
  attributes.sq_psn = heard_.psn;
  if (!is_reliable()) return IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
  require(handshake_.state() >= State::request_received);
  // A program that moves its own queue pair does so before it accepts, and so before its own depth is known.
  const std::uint8_t peer_serves = std::min(heard_.responder_resources, max_reads);
  if (state == IBV_QPS_RTS) {
    attributes.timeout = options_.ack_timeout;
    attributes.retry_cnt = (passive_ ? heard_ : sent_).retries;
    attributes.rnr_retry = heard_.rnr_retries;
    attributes.max_rd_atomic = peer_serves;
    return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC;
  }
  attributes.ah_attr = address_attributes();
  attributes.path_mtu = static_cast<ibv_mtu>(path_record_.mtu);
  attributes.dest_qp_num = heard_.qp;
  attributes.rq_psn = own_psn_;
  attributes.max_dest_rd_atomic = std::min(heard_.initiator_depth, max_reads);
  attributes.min_rnr_timer = rnr_timer;
  return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
         IBV_QP_MIN_RNR_TIMER;
}

void Connection::adopt(QueuePair& queue_pair) {
  queue_pair_ = queue_pair.number();
  is_reliable() ? move_queue_pair({IBV_QPS_INIT}) : move_queue_pair({IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS});
}

void Connection::move_queue_pair(std::initializer_list<ibv_qp_state> states) {
  QueuePair* const own = device_.find(queue_pair_);
  if (own == nullptr) return;
  for (const ibv_qp_state state : states) {
    ibv_qp_attr attributes{};
    attributes.qp_state = state;
    const int mask = attributes_for(attributes);
    attributes.max_rd_atomic = std::min(attributes.max_rd_atomic, sent_.initiator_depth);
    own->modify(attributes, mask, next_hop_);
  }
}

void Connection::send(const cm::Message& message) {
  // First, so that there is no moment at which the peer knows more than the hub.
  on_changed();
  device_.manager().send(message, path());
}

void Connection::on_changed() {
  device_.manager().arm_by(handshake_.deadline());
  if (!is_answering()) request_claim_ = FileDescriptor{};
  const std::optional<cm::Message> farewell = handshake_.farewell();
  const std::optional<cm::Type> type = farewell ? std::optional{farewell->type} : std::nullopt;
  if (std::exchange(farewell_, type) == type) return;
  const roce::Path way = Manager::management_path(path());
  device_.link().leave_farewell(handshake_.id(), farewell ? cm::frame_of(*farewell, way) : std::vector<std::uint8_t>{});
}

void Connection::receive(const cm::Message& message) { act_on(handshake_.receive(message, monotonic_now()), &message); }

void Connection::on_data() { act_on({handshake_.on_data()}, nullptr); }

void Connection::run_timer(Time wall) {
  if (search_ && search_->next_look() <= wall) look_for_next_hop();
  if (handshake_.deadline() <= wall) act_on(handshake_.on_deadline(wall), nullptr);
  if (next_look_at_completions_ <= wall) tell_of_disconnect(wall);
}

/// A card's completions come well before the kernel's events, and programs count on it: libfabric finds its queue
/// empty, reads a disconnect, and destroys the queue pair with what has completed since. Here both can come while the
/// program waits for a core, so the event waits for its next poll.
void Connection::tell_of_disconnect(Time wall) {
  const QueuePair* const own = device_.find(own_queue_pair());
  const bool waits = own != nullptr && own->has_news(wall - longest_gap_between_polls);
  next_look_at_completions_ = waits ? wall + completion_check_interval : never;
  waits ? device_.manager().arm_by(next_look_at_completions_) : raise(RDMA_CM_EVENT_DISCONNECTED);
}

void Connection::act_on(const cm::Handshake::Step& step, const cm::Message* cause) {
  if (step.news == News::replied) return on_reply(*cause);
  if (stage_ != Stage::talking) return;
  step.send ? send(*step.send) : on_changed();
  switch (step.news) {
    case News::established:
      return events_->push(event_of(RDMA_CM_EVENT_ESTABLISHED, 0, is_reliable() ? nullptr : cause));
    case News::rejected:
      if (QueuePair* const own = device_.find(queue_pair_)) own->fail();
      return events_->push(event_of(RDMA_CM_EVENT_REJECTED, cause->reason, cause));
    case News::unreachable:
      return events_->push(event_of(RDMA_CM_EVENT_UNREACHABLE, cause != nullptr ? cause->reason : -ETIMEDOUT, cause));
    case News::disconnected:
      if (cause == nullptr || cause->type != cm::Type::disconnect_request) {
        return raise(RDMA_CM_EVENT_DISCONNECTED, cause != nullptr ? 0 : -ETIMEDOUT);
      }
      return tell_of_disconnect(monotonic_now());
    default: break;
  }
}

void Connection::on_reply(const cm::Message& reply) {
  heard_ = reply;
  if (device_.find(queue_pair_) == nullptr) {
    on_changed();
    return events_->push(event_of(RDMA_CM_EVENT_CONNECT_RESPONSE, 0, &reply));
  }
  try {
    move_queue_pair({IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS});
  } catch (const std::system_error& error) {
    reject({});
    return raise(RDMA_CM_EVENT_CONNECT_ERROR, -error.code().value());
  }
  establish();
  events_->push(event_of(RDMA_CM_EVENT_ESTABLISHED, 0, &reply));
}

std::unique_ptr<CmEvent> Connection::event_of(rdma_cm_event_type type, int status, const cm::Message* cause) {
  auto news = std::make_unique<CmEvent>();
  news->id = news->about = this;
  news->event = type;
  news->status = status;
  if (cause == nullptr) return news;
  const auto reserved = static_cast<std::ptrdiff_t>(cause->opens() ? sizeof(cm::IpHeader) : 0);
  news->private_data.assign(cause->private_data.begin() + reserved, cause->private_data.end());
  const void* const data = news->private_data.data();
  const auto length = static_cast<std::uint8_t>(news->private_data.size());
  if (!is_reliable()) {
    news->param.ud = {data, length, address_attributes(), cause->qp, cause->queue_key};
    return news;
  }
  // The depths are given as this end needs them.
  news->param.conn = {data,
                      length,
                      cause->initiator_depth,
                      cause->responder_resources,
                      cause->flow_control,
                      cause->retries,
                      cause->rnr_retries,
                      cause->shared_receives,
                      cause->qp};
  return news;
}

}  // namespace weft::verbs
