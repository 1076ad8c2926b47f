#include "verbs/hub/hub.hpp"

#include <sys/socket.h>

#include "transport/cm/message.hpp"
#include "transport/roce/icrc.hpp"
#include "verbs/hub/sysfs_updater.hpp"

namespace weft::verbs {
namespace {

/// No program is left to repeat a teardown message (a DREQ or a REJ), so the hub sends several copies.
constexpr int teardown_copies = 3;
constexpr std::size_t max_teardowns = 1 << 16;

IpView ip_in(ByteView frame) { return IpView::in_untagged({const_cast<std::uint8_t*>(frame.data()), frame.size()}); }

/// Whether a program on this host, of this hub or another, will answer the message.
bool has_receiver(const FileDescriptor& probe, const cm::Message& message, IpView ip) {
  if (!message.opens()) return is_abstract_name_bound(probe, slot_claim(slot_of_connection(message.remote_id)));
  return is_abstract_name_bound(probe, listener_claim(message.service, ip.family())) ||
         is_abstract_name_bound(probe, listener_claim(message.service, ip.destination())) ||
         is_abstract_name_bound(probe, request_claim(ip.source(), message.local_id));
}

}  // namespace

Hub::Sockets Hub::Sockets::open(const std::string& name) {
  return {name, listen_abstract(name), open_datagram_socket()};
}

Hub::Hub(Sockets sockets, Place place, const PortSettings& settings, Poller& poller, const LinkClock& clock)
    : sockets_{std::move(sockets)}, place_{place}, settings_{settings}, poller_{poller}, clock_{clock} {
  poller_.watch(sockets_.listener.get(), [this] { accept_client(); });
}

Hub::~Hub() {
  poller_.forget(sockets_.listener.get());
  for (const Client& client : clients_) poller_.forget(client.socket.get());
}

void Hub::accept_client() {
  FileDescriptor socket{accept4(sockets_.listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
  const ucred peer = peer_credentials(socket);
  if (socket.get() < 0 || (place_ == Place::machine && peer.uid != geteuid())) return;
  Client& client = clients_.emplace_back(std::move(socket), peer.pid, peer.uid == geteuid());
  poller_.watch(client.socket.get(), [this, &client] { read_from(client); });
}

void Hub::read_from(Client& client) {
  while (true) {
    UnixMessage message = receive_message(client.socket);
    if (SysfsUpdater::is_request(message)) {
      if (client.is_own_user) serve_sysfs(client, message);
      return disconnect(client);
    }
    if (message.bytes.empty() && !message.closed) return;
    if (message.bytes.size() < sizeof(std::uint32_t)) return disconnect(client);
    if (!client.program) {
      if (!register_program(client, message.bytes)) return disconnect(client);
      continue;
    }
    auto& teardowns = client.program->teardowns();
    const auto id = load<std::uint32_t>(message.bytes.data());
    const ByteView frame = ByteView{message.bytes}.subspan(sizeof id);
    teardowns.erase(id);
    if (frame.size() >= min_frame_size && teardowns.size() < max_teardowns) {
      teardowns[id].assign(frame.begin(), frame.end());
    }
  }
}

bool Hub::register_program(Client& client, ByteView hello) {
  if (hello.size() != sizeof(Hello) || load<Hello>(hello.data()).layout != Hello{}.layout) return false;
  if (sysfs_) sysfs_->update_gids();
  try {
    client.program = std::make_unique<Program>(client.socket, settings_, clock_, link_up_, poller_.doorbell());
  } catch (const std::system_error&) {
    return false;  // the program reports that it was turned away
  }
  const auto given = load<Hello>(hello.data());
  client.slot = static_cast<Slot>(given.slot);
  client.process_name.assign(given.program.begin(), std::ranges::find(given.program, '\0'));
  by_slot_[client.slot] = client.program.get();
  sources_.push_back(client.program.get());
  counters_.programs = by_slot_.size();
  return true;
}

void Hub::serve_sysfs(const Client& client, UnixMessage& request) {
  try {
    if (!sysfs_) sysfs_ = std::make_unique<SysfsUpdater>(request, sockets_.name, settings_, poller_);
    sysfs_->update_at_once(counters(), link_up_);
    send_text(client.socket, "");
  } catch (const std::system_error& error) {
    send_text(client.socket, error.what());
  }
}

void Hub::note_change() {
  if (sysfs_) sysfs_->note_change();
}

Time Hub::update_sysfs(Time wall) {
  if (!sysfs_) return never;
  if (wall >= sysfs_->deadline()) sysfs_->update(counters(), link_up_);
  return sysfs_->deadline();
}

void Hub::set_link(bool up) {
  if (std::exchange(link_up_, up) == up) return;
  counters_.times_link_went_down += up ? 0 : 1;
  if (sysfs_) sysfs_->update_at_once(counters(), link_up_);
}

void Hub::take_reports(Client& client) {
  if (!client.program || client.socket.get() < 0) return;
  // A program that writes reports without end must not hold the hub.
  for (std::size_t left = SharedPort::report_capacity / sizeof(QpReport); left > 0; --left) {
    const std::optional<QpReport> report = client.program->take_report();
    if (!report) return;
    note_change();
    if (slot_of_qp(report->number) == client.slot && report->number <= roce::Psn::mask)
      queue_pairs_.update(client.process_id, client.process_name, *report);
  }
}

void Hub::disconnect(Client& client) {
  take_reports(client);
  if (client.program) queue_pairs_.end_range(first_qp_of(client.slot), first_qp_of(client.slot) + 0xffff);
  poller_.forget(client.socket.get());
  client.socket = FileDescriptor{};
  std::erase_if(by_slot_, [&](const auto& entry) { return entry.second == client.program.get(); });
  counters_.programs = by_slot_.size();
}

/// A program's teardown messages follow the last frames that it made.
void Hub::remove_disconnected() {
  clients_.remove_if([&](const Client& client) {
    if (client.socket.get() >= 0) return false;
    if (!client.program) return true;
    if (!client.program->waiting_now().empty()) return false;
    for (int copy = 0; copy < teardown_copies; ++copy) {
      for (const auto& [id, frame] : client.program->teardowns()) send({last_seen_, frame});
    }
    client.program->collect(counters_);
    std::erase(sources_, client.program.get());
    return true;
  });
}

bool Hub::receive(ByteView frame, Time now) {
  last_seen_ = now;
  ++counters_.frames_received;
  const auto& ethernet = header<EthernetHeader>(frame.data());
  if (ethernet.type == ether_type::mac_control) {
    const auto* pause = header_in<PfcFrame>(frame);
    if (pause == nullptr || pause->opcode != PfcFrame::pfc_opcode) return true;
    pauses_.on_frame(*pause, settings_.obeys_pause ? PrioritySet::all() : PrioritySet{}, settings_.speed, now);
    counters_.pauses_received += std::ranges::any_of(pause->quanta, [](std::uint16_t quanta) { return quanta > 0; });
    return true;
  }
  const IpView ip = ip_in(frame);
  const roce::Bth* const bth = roce::bth_in(ip);
  if (ethernet.destination != settings_.mac || bth == nullptr) {
    counters_.kernel_bytes_received += Bytes{std::ssize(frame)};
    return false;
  }
  counters_.roce_received.count(frame, ip, *bth);
  note_change();
  deliver(frame, ip, now);
  return true;
}

void Hub::deliver(ByteView frame, IpView ip, Time now) {
  const roce::Bth& bth = *roce::bth_in(ip);
  if (bth.dest_qp() == cm::management_qp) return deliver_management(frame, ip, now);
  const auto owner = by_slot_.find(slot_of_qp(bth.dest_qp()));
  if (owner != by_slot_.end()) return give(*owner->second, {now, frame});
  ++counters_.frames_unclaimed;
}

void Hub::deliver_management(ByteView frame, IpView ip, Time now) {
  const roce::Received packet = roce::parse(ip);
  const std::optional<cm::Message> message = cm::message_in(packet);
  if (!message || !roce::icrc_is_valid(ip)) {
    ++counters_.drops[message ? "host_bad_icrc" : "host_malformed"];
    return;
  }
  // A request names no program, and nor does the REJ that takes one back.
  const Slot slot = slot_of_connection(message->remote_id);
  for (const auto& [own_slot, program] : by_slot_) {
    if (slot == 0 || slot == own_slot) give(*program, {now, frame});
  }
  if (has_receiver(sockets_.probe, *message, ip)) return;
  if (const std::optional<cm::Message> answer = cm::answer_to_stray(*message)) {
    send({now, cm::frame_of(*answer, cm::path_back(frame, packet))});
  }
}

void Hub::give(Program& program, StampedFrame frame) {
  if (frame.bytes.size() > decltype(SharedPort::incoming)::longest) {
    ++counters_.drops["host_malformed"];
  } else if (!program.deliver(frame)) {
    ++counters_.drops["host_program_stopped"];
  }
}

void Hub::send(StampedFrame frame) {
  if (!own_.push(settings_.priority_of(frame.bytes), frame)) ++counters_.drops["host_queue_full"];
}

bool Hub::transmit(Time now, nic::FrameSink& sink) {
  last_seen_ = now;
  pauses_.advance(now);
  if (now < loopback_busy_until_) return false;
  bool sent = false;
  const auto served =
      std::ranges::find_if(sources_, [&](Source* source) { return transmit_from(*source, now, sink, sent); });
  if (served != sources_.end()) std::rotate(sources_.begin(), served + 1, sources_.end());
  return sent;
}

/// Returns whether the source had a frame.
bool Hub::transmit_from(Source& source, Time now, nic::FrameSink& sink, bool& sent) {
  const std::optional<Priority> priority = source.choose(now, pauses_.paused());
  const std::optional<StampedFrame> frame = priority ? source.front(*priority) : std::nullopt;
  if (!frame) return false;
  sent = place_ == Place::machine || header<EthernetHeader>(frame->bytes.data()).destination != settings_.mac;
  if (sent) {
    const ByteSpan room = sink.claim(frame->bytes.size());
    std::memcpy(room.data(), frame->bytes.data(), frame->bytes.size());  // GCC 12's ranges::copy is far slower
    source.pop(*priority, *frame);
    ++counters_.frames_sent;
    const IpView ip = ip_in(room);
    if (const roce::Bth* const bth = roce::bth_in(ip)) {
      counters_.roce_sent.count(room, ip, *bth);
      note_change();
    }
    return true;
  }
  const std::vector<std::uint8_t> copy{frame->bytes.begin(), frame->bytes.end()};
  source.pop(*priority, *frame);
  loopback_busy_until_ = now + wire_size(copy.size()) / settings_.speed;
  if (const IpView ip = ip_in(copy); roce::bth_in(ip) != nullptr) deliver(copy, ip, now);
  return true;
}

Time Hub::next_deadline() const {
  const PrioritySet paused = pauses_.paused();
  Time first = pauses_.first_to_resume(paused);
  for (const Source* source : sources_) first = std::min(first, source->next_departure(paused));
  return std::max(first, loopback_busy_until_);
}

bool Hub::is_backed_up(Time wall) {
  bool backed_up = false;
  for (const auto& [slot, program] : by_slot_) backed_up |= program->is_backed_up(wall);
  return backed_up;
}

bool Hub::poll_programs() {
  remove_disconnected();
  bool has_begun = false;
  for (Client& client : clients_) {
    take_reports(client);
    // A program that has ended counts too, since it may have queued frames after the hub last looked.
    if (client.program) has_begun |= client.program->poll(clock_, link_up_);
  }
  return has_begun;
}

const HostCounters& Hub::counters() {
  for (const auto& [slot, program] : by_slot_) program->collect(counters_);
  counters_.retransmits = queue_pairs().retransmits();
  counters_.timeouts = queue_pairs_.timeouts();
  return counters_;
}

const QpTable& Hub::queue_pairs() {
  for (Client& client : clients_) take_reports(client);
  return queue_pairs_;
}

bool Hub::prepare_to_sleep() {
  return std::ranges::all_of(by_slot_, [](const auto& entry) { return entry.second->prepare_to_sleep(); });
}

}  // namespace weft::verbs
