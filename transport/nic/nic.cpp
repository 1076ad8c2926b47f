#include "transport/nic/nic.hpp"

#include <bit>
#include <stdexcept>
#include <utility>

#include "transport/roce/icrc.hpp"

namespace weft::nic {
namespace {

/// Queue pairs 0 and 1 are for management, and the last number is for multicast.
constexpr QpNumber first_ordinary_number = 2;
constexpr QpNumber last_ordinary_number = 0xff'fffe;

void check(const Reliability& settings) {
  if (!std::has_single_bit(settings.mtu) || settings.mtu < 256 || settings.mtu > 4096) {
    throw std::invalid_argument{"a RoCE MTU is 256, 512, 1024, 2048 or 4096"};
  }
  if (settings.rnr_timer > Reliability::rnr_timer_mask) throw std::invalid_argument{"an RNR timer is from 0 to 31"};
  if (settings.reads_in_flight == 0 || settings.reads_served == 0) {
    throw std::invalid_argument{"at least one read must be allowed in flight"};
  }
}

}  // namespace

std::string to_text(RxStatus status) {
  switch (status) {
    case RxStatus::accepted: return "accepted";
    case RxStatus::pause: return "pause";
    case RxStatus::not_roce: return "not_roce";
    case RxStatus::malformed: return "malformed";
    case RxStatus::bad_icrc: return "bad_icrc";
    case RxStatus::unknown_qp: return "unknown_qp";
    case RxStatus::wrong_peer: return "wrong_peer";
    case RxStatus::bad_partition: return "bad_partition";
    case RxStatus::bad_queue_key: return "bad_queue_key";
    case RxStatus::no_receive: return "no_receive";
    case RxStatus::qp_in_error: return "qp_in_error";
  }
  return "unknown";
}

Nic::Nic(const NicProfile& profile, roce::Memory& memory, Observer& observer)
    : profile_{profile}, initial_rate_{profile.speed}, memory_{memory}, observer_{observer} {
  if (profile.speed <= Rate{} || profile.cnp_priority >= priority_count) {
    throw std::invalid_argument{"a NIC needs a speed, and a CNP priority from 0 to 7"};
  }
  if (profile.congestion == nullptr) return;
  congestion_.scheme = profile.congestion;
  congestion_.needs = profile.congestion->needs();
  congestion_.notification = profile.congestion->notification();
  initial_rate_ = congestion_.make_control(profile.speed, Reliability{}.mtu)->rate();
}

QpNumber Nic::create_reliable(const Reliability& settings, std::optional<QpNumber> number, roce::Memory* memory) {
  check(settings);
  if (number && (*number == 0 || *number > last_ordinary_number || queue_pairs_.contains(*number))) {
    throw std::invalid_argument{"queue pair number " + std::to_string(*number) + " is not free"};
  }
  const QpNumber chosen = number ? *number : free_number();
  const roce::Context context{notices_, memory != nullptr ? *memory : memory_, settings, chosen};
  queue_pairs_.emplace(chosen, std::make_unique<QueuePair>(context, profile_.speed));
  return chosen;
}

QpNumber Nic::create_datagram(std::uint32_t queue_key, const Reliability& settings, Priority priority,
                              std::optional<QpNumber> number, roce::Memory* memory) {
  if (priority >= priority_count) throw std::invalid_argument{"a priority is from 0 to 7"};
  const QpNumber chosen = create_reliable(settings, number, memory);
  queue_pair(chosen).serve_datagrams(queue_key, priority);
  return chosen;
}

/// A number is used again as late as can be, so that a late packet finds no new owner.
QpNumber Nic::free_number() {
  for (QpNumber tried = first_ordinary_number; tried <= last_ordinary_number; ++tried) {
    last_number_ = std::max(last_number_ % last_ordinary_number + 1, first_ordinary_number);
    if (!queue_pairs_.contains(last_number_)) return last_number_;
  }
  throw std::length_error{"every queue pair number is in use"};
}

QueuePair& Nic::queue_pair(QpNumber number) const {
  const auto found = queue_pairs_.find(number);
  if (found == queue_pairs_.end()) throw std::invalid_argument{"there is no queue pair " + std::to_string(number)};
  return *found->second;
}

void Nic::connect(QpNumber number, const Connection& connection) {
  QueuePair& qp = queue_pair(number);
  qp.connect(connection);
  schedule(qp);
}

void Nic::fail(QpNumber number, Time now) {
  QueuePair& qp = queue_pair(number);
  qp.fail();
  finish(qp, now);
}

void Nic::destroy(QpNumber number) {
  QueuePair& qp = queue_pair(number);
  timers_.cancel(qp);
  data_.set_waiting(qp, qp.priority(), false);
  acknowledgements_.set_waiting(qp, qp.priority(), false);
  cnps_.set_waiting(qp, profile_.cnp_priority, false);
  queue_pairs_.erase(number);
  for (roce::Notice& notice : notices_) {
    if (notice.qp == number) notice.type = roce::Notice::Type::withdrawn;
  }
}

void Nic::post_send(QpNumber number, roce::SendRequest request, Time now) {
  QueuePair& qp = queue_pair(number);
  qp.post_send(std::move(request));
  finish(qp, now);
}

void Nic::post_datagram(QpNumber number, roce::SendRequest request, const roce::DatagramAddress& address, Time now) {
  QueuePair& qp = queue_pair(number);
  qp.post_datagram(std::move(request), address);
  finish(qp, now);
}

void Nic::post_receive(QpNumber number, roce::ReceiveRequest request, Time now) {
  QueuePair& qp = queue_pair(number);
  qp.post_receive(std::move(request));
  finish(qp, now);
}

RxStatus Nic::receive(ByteView head, std::size_t size, Time now) {
  now_ = now;
  head = head.first(std::min(head.size(), size));
  const auto [offset, type] = payload_of(head);
  if (type == ether_type::mac_control && offset == ethernet_size) return receive_pause(head);
  if (type != ether_type::ipv4 && type != ether_type::ipv6) return RxStatus::not_roce;

  // The view spans the whole frame so that its lengths can be checked. Nothing writes to it, or reads beyond the head.
  constexpr std::size_t up_to_extended_headers = sizeof(UdpHeader) + sizeof(roce::Bth);
  const std::size_t at_hand = head.size() - offset;
  const RxStatus when_short = head.size() < size ? RxStatus::malformed : RxStatus::not_roce;
  if (at_hand < sizeof(Ipv4Header) + up_to_extended_headers) return when_short;
  const IpView ip = IpView::at({const_cast<std::uint8_t*>(head.data()) + offset, size - offset}, type);
  if (!ip) return RxStatus::malformed;
  return at_hand < ip.header_size() + up_to_extended_headers ? when_short : receive_roce(ip, at_hand);
}

RxStatus Nic::receive_pause(ByteView frame) {
  const auto* pause = header_in<PfcFrame>(frame);
  if (pause == nullptr) return RxStatus::malformed;
  if (pause->opcode != PfcFrame::pfc_opcode) return RxStatus::not_roce;
  pause_.on_frame(*pause, profile_.obeys_pause, profile_.speed, now_);
  return RxStatus::pause;
}

RxStatus Nic::receive_roce(IpView ip, std::size_t at_hand) {
  const roce::Received packet = roce::parse(ip, at_hand);
  if (packet.status == roce::ParseStatus::not_roce) return RxStatus::not_roce;
  if (packet.status != roce::ParseStatus::valid) return RxStatus::malformed;
  if (packet.payload != nullptr) {
    if (!ip.checksum_is_valid()) return RxStatus::malformed;
    if (!roce::icrc_is_valid(ip)) return RxStatus::bad_icrc;
  }
  const auto found = queue_pairs_.find(packet.headers.dest_qp);
  if (found == queue_pairs_.end()) return RxStatus::unknown_qp;
  QueuePair& qp = *found->second;
  const RxStatus status = qp.receive(packet, congestion_, now_);
  finish(qp, now_);
  return status;
}

bool Nic::transmit(Time now, FrameSink& sink, PrioritySet held) {
  now_ = now;
  pause_.advance(now);
  while (timers_.next_expiry() <= now) {
    auto& qp = static_cast<QueuePair&>(timers_.pop_next());
    qp.run_timers(now);
    finish(qp, now);
  }
  const PrioritySet ready = waiting() - pause_.paused() - held;
  if (ready.empty()) return false;
  send_next(ready.highest(), sink);
  tell_observer();
  return true;
}

void Nic::send_next(Priority priority, FrameSink& sink) {
  if (cnps_.waiting().has(priority)) {
    cnps_.take_first(priority).send_cnp(sink, *congestion_.notification);
  } else if (acknowledgements_.waiting().has(priority)) {
    QueuePair& qp = acknowledgements_.take_first(priority);
    qp.send_acknowledgement(sink);
    schedule(qp);
  } else {
    QueuePair& qp = data_.take_first(priority);
    qp.send_data(sink, congestion_, now_);
    schedule(qp);
  }
}

Rate Nic::rate(QpNumber number, Time now) {
  Throttle& throttle = queue_pair(number).throttle();
  throttle.advance(now);
  return throttle.has_control() ? throttle.rate() : std::min(throttle.rate(), initial_rate_);
}

void Nic::schedule(QueuePair& qp) {
  const QueuePair::Readiness readiness = qp.readiness(now_);
  data_.set_waiting(qp, qp.priority(), readiness.has_data);
  acknowledgements_.set_waiting(qp, qp.priority(), qp.has_acknowledgement());
  cnps_.set_waiting(qp, profile_.cnp_priority, qp.has_cnp());
  timers_.arm_by(qp, readiness.wake);
}

/// The observer may destroy the queue pair.
void Nic::finish(QueuePair& qp, Time now) {
  now_ = now;
  schedule(qp);
  tell_observer();
}

void Nic::tell_observer() {
  if (notices_.empty() || std::exchange(telling_, true)) return;
  // The loop goes by index and copies each notice, since the observer's calls may add more.
  for (std::size_t told = 0; told < notices_.size();) {
    const roce::Notice notice = notices_[told++];
    switch (notice.type) {
      case roce::Notice::Type::completion: observer_.on_completion(notice.qp, notice.completion, now_); break;
      case roce::Notice::Type::drained: observer_.on_drained(notice.qp, now_); break;
      case roce::Notice::Type::error: observer_.on_error(notice.qp, notice.completion.status, now_); break;
      case roce::Notice::Type::withdrawn: break;
    }
  }
  notices_.clear();
  telling_ = false;
}

}  // namespace weft::nic
