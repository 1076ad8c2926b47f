#include "verbs/cm/connection.hpp"

#include "verbs/cm/manager.hpp"
#include "verbs/device/device.hpp"
#include "verbs/device/queue_pair.hpp"

namespace weft::verbs {
namespace {

using State = cm::Handshake::State;
using News = cm::Handshake::News;

constexpr std::uint32_t max_backlog = 1024;
/// How long a program that was polling may wait for a core, and how often a disconnect that waits for it looks.
constexpr Duration longest_gap_between_polls = std::chrono::milliseconds{100};
constexpr Duration completion_check_interval = std::chrono::milliseconds{1};

}  // namespace

Connection::Connection(Device& device, std::uint32_t id, CmChannel& events_on, void* program_context,
                       rdma_port_space space)
    : rdma_cm_id{},
      device_{device},
      events_{events_on.events},
      handshake_{id},
      route_{device, *this},
      negotiation_{device, *this, route_} {
  channel = &events_on;
  context = program_context;
  ps = space;
  qp_type = space == RDMA_PS_TCP ? IBV_QPT_RC : IBV_QPT_UD;
}

void Connection::set_reusable(bool reusable) {
  require(reusable || stage_ == Stage::idle);
  route_.port().set_reusable(reusable);
}

void Connection::set_one_family(bool one_family) {
  require(stage_ <= Stage::bound);
  route_.port().set_one_family(one_family);
}

void Connection::bind(const SocketAddress& address) {
  require(stage_ == Stage::idle);
  route_.bind(address);
  stage_ = Stage::bound;
}

void Connection::listen(int backlog) {
  if (stage_ == Stage::idle) bind({});
  require(stage_ == Stage::bound || stage_ == Stage::listening);
  if (stage_ == Stage::bound) {
    route_.port().listen();
    device_.manager().add_listener(*this);
  }
  options_.backlog = backlog > 0 ? std::min(static_cast<std::uint32_t>(backlog), max_backlog) : max_backlog;
  stage_ = Stage::listening;
}

void Connection::resolve_address(SocketAddress destination, Duration timeout) {
  require(stage_ <= Stage::bound);
  destination = route_.checked_destination(destination);
  std::optional<NextHopSearch> search;
  try {
    search = route_.make_search(destination.address, timeout);
  } catch (const std::system_error& error) {
    return raise(RDMA_CM_EVENT_ADDR_ERROR, -error.code().value());
  }
  if (stage_ == Stage::idle) bind({route_.source()});
  route_.start_search(destination, *search);
  stage_ = Stage::resolving;
  look_for_next_hop();
}

void Connection::look_for_next_hop() {
  try {
    if (!route_.continue_search()) return device_.manager().arm_by(route_.next_look());
  } catch (const std::system_error& error) {
    route_.cancel_search();
    stage_ = Stage::bound;
    return raise(RDMA_CM_EVENT_ADDR_ERROR, -error.code().value());
  }
  stage_ = Stage::address_resolved;
  raise(RDMA_CM_EVENT_ADDR_RESOLVED);
}

void Connection::resolve_route() {
  require(stage_ == Stage::address_resolved);
  stage_ = Stage::route_resolved;
  route_.resolve_path(options_.traffic_class);
  raise(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void Connection::connect(const rdma_conn_param* given) {
  require(stage_ == Stage::route_resolved);
  route_.require_own(route_.local().address);
  const cm::Message& request = negotiation_.make_request(given);
  stage_ = Stage::handshaking;
  send(handshake_.ask(request, monotonic_now()));
}

void Connection::take_request(Connection& listener, const cm::Message& request, const roce::Path& way_back) {
  handshake_.take(request);
  negotiation_.take_offer(request);
  stage_ = Stage::handshaking;
  route_.take_request(request, way_back, listener.route_.local().port, listener.options_.traffic_class);
  on_changed();

  std::unique_ptr<CmEvent> raised = event_of(RDMA_CM_EVENT_CONNECT_REQUEST, 0, &request);
  raised->listen_id = raised->about = &listener;
  events_->push(std::move(raised));
}

bool Connection::is_answering() const {
  return handshake_.state() == State::request_received || handshake_.state() == State::reply_sent;
}

void Connection::claim_request() {
  if (!is_answering() || request_claim_.get() >= 0) return;
  request_claim_ = bind_abstract_name(request_claim(route_.remote().address, handshake_.remote_id()));
}

void Connection::close_inherited() {
  route_.port().close_inherited();
  request_claim_ = FileDescriptor{};
}

void Connection::accept(const rdma_conn_param* given) {
  if (handshake_.state() == State::reply_received) return establish();
  require(handshake_.state() == State::request_received);
  const cm::Message& reply = negotiation_.make_reply(given);
  if (is_reliable()) negotiation_.make_ready();
  send(handshake_.accept(reply, monotonic_now()));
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
  if (QueuePair* const own = negotiation_.adopted()) own->fail();
  if (state <= State::established) send(handshake_.disconnect(monotonic_now()));
}

void Connection::abandon() {
  if (const std::optional<cm::Message> teardown = handshake_.teardown_message()) send(*teardown);
  if (teardown_) device_.link().leave_teardown(handshake_.id(), {});
}

void Connection::move_to(CmChannel& other) {
  for (auto& raised : events_->extract([&](const auto& each) { return each->about == this; })) {
    of(raised->id).channel = &other;
    of(raised->id).events_ = other.events;
    other.events->push(std::move(raised));
  }
  channel = &other;
  events_ = other.events;
}

void Connection::send(const cm::Message& message) {
  // The hub is told first, so that there is no moment at which the peer knows more than the hub.
  on_changed();
  device_.manager().send(message, route_.path());
}

void Connection::on_changed() {
  device_.manager().arm_by(handshake_.deadline());
  if (!is_answering()) request_claim_ = FileDescriptor{};
  const std::optional<cm::Message> teardown = handshake_.teardown_message();
  const std::optional<cm::Type> type = teardown ? std::optional{teardown->type} : std::nullopt;
  if (std::exchange(teardown_, type) == type) return;
  const roce::Path way = Manager::management_path(route_.path());
  device_.link().leave_teardown(handshake_.id(), teardown ? cm::frame_of(*teardown, way) : std::vector<std::uint8_t>{});
}

void Connection::receive(const cm::Message& message) { act_on(handshake_.receive(message, monotonic_now()), &message); }

void Connection::on_data() { act_on({handshake_.on_data()}, nullptr); }

void Connection::run_timer(Time wall) {
  if (route_.next_look() <= wall) look_for_next_hop();
  if (handshake_.deadline() <= wall) act_on(handshake_.on_deadline(wall), nullptr);
  if (next_look_at_completions_ <= wall) report_disconnect(wall);
}

/// A card's completions come well before the kernel's events, and programs count on it: libfabric finds its queue
/// empty, reads a disconnect, and destroys the queue pair with what has completed since. Here both can come while the
/// program waits for a core, so the event waits for its next poll.
void Connection::report_disconnect(Time wall) {
  const QueuePair* const own = device_.queue_pairs().find(negotiation_.offered_queue_pair());
  const bool waits = own != nullptr && own->has_news(wall - longest_gap_between_polls);
  next_look_at_completions_ = waits ? wall + completion_check_interval : never;
  if (waits) {
    device_.manager().arm_by(next_look_at_completions_);
  } else {
    raise(RDMA_CM_EVENT_DISCONNECTED);
  }
}

void Connection::act_on(const cm::Handshake::Step& step, const cm::Message* cause) {
  if (step.news == News::replied) return on_reply(*cause);
  if (stage_ != Stage::handshaking) return;
  if (step.send) {
    send(*step.send);
  } else {
    on_changed();
  }
  switch (step.news) {
    case News::established:
      return events_->push(event_of(RDMA_CM_EVENT_ESTABLISHED, 0, is_reliable() ? nullptr : cause));
    case News::rejected:
      if (QueuePair* const own = negotiation_.adopted()) own->fail();
      return events_->push(event_of(RDMA_CM_EVENT_REJECTED, cause->reason, cause));
    case News::unreachable:
      return events_->push(event_of(RDMA_CM_EVENT_UNREACHABLE, cause != nullptr ? cause->reason : -ETIMEDOUT, cause));
    case News::disconnected:
      if (cause == nullptr || cause->type != cm::Type::disconnect_request) {
        return raise(RDMA_CM_EVENT_DISCONNECTED, cause != nullptr ? 0 : -ETIMEDOUT);
      }
      return report_disconnect(monotonic_now());
    default: break;
  }
}

void Connection::on_reply(const cm::Message& reply) {
  negotiation_.take_offer(reply);
  if (negotiation_.adopted() == nullptr) {
    on_changed();
    return events_->push(event_of(RDMA_CM_EVENT_CONNECT_RESPONSE, 0, &reply));
  }
  try {
    negotiation_.make_ready();
  } catch (const std::system_error& error) {
    reject({});
    return raise(RDMA_CM_EVENT_CONNECT_ERROR, -error.code().value());
  }
  establish();
  events_->push(event_of(RDMA_CM_EVENT_ESTABLISHED, 0, &reply));
}

std::unique_ptr<CmEvent> Connection::event_of(rdma_cm_event_type type, int status, const cm::Message* cause) {
  auto raised = std::make_unique<CmEvent>();
  raised->id = raised->about = this;
  raised->event = type;
  raised->status = status;
  if (cause == nullptr) return raised;
  const auto reserved = static_cast<std::ptrdiff_t>(cause->opens() ? sizeof(cm::IpHeader) : 0);
  raised->private_data.assign(cause->private_data.begin() + reserved, cause->private_data.end());
  const void* const data = raised->private_data.data();
  const auto length = static_cast<std::uint8_t>(raised->private_data.size());
  if (!is_reliable()) {
    raised->param.ud = {data, length, route_.address_attributes(), cause->qp, cause->queue_key};
    return raised;
  }
  // The depths are given as this end needs them.
  raised->param.conn = {data,
                        length,
                        cause->initiator_depth,
                        cause->responder_resources,
                        cause->flow_control,
                        cause->retries,
                        cause->rnr_retries,
                        cause->shared_receives,
                        cause->qp};
  return raised;
}

}  // namespace weft::verbs
