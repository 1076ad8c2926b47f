#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/render/decode/layers.hpp"
#include "config/json.hpp"
#include "config/setting.hpp"
#include "mgmt/capture/pcapng.hpp"
#include "os/files.hpp"
#include "os/signals.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

volatile std::sig_atomic_t connection_to_shut = -1;

/// Makes a signal shut the connection's sending side. The switch then sends what it still has, and how many frames it
/// missed. A second signal ends the process.
void end_on_signals(int connection, std::optional<Duration> duration) {
  connection_to_shut = connection;
  // No SA_RESTART, since ThreadSanitizer runs a handler only once the interrupted call has returned.
  handle_signals(
      {SIGINT, SIGTERM, SIGALRM}, [](int /*signal*/) { shutdown(connection_to_shut, SHUT_WR); }, SA_RESETHAND);
  handle_signals({SIGPIPE}, SIG_IGN);
  if (!duration) return;
  const itimerval alarm{{}, {*duration / 1s, *duration % 1s / 1us}};
  setitimer(ITIMER_REAL, &alarm, nullptr);
}

std::string request_for(const CaptureOptions& options) {
  if (options.port.empty() && options.fields.at("drop").empty())
    throw InputError{"name a port, or any for all of them, or give --drop with a reason"};
  Json request{{"port", options.port}, {"filter", fmt::to_string(fmt::join(options.filter, " "))}};
  for (const auto& [key, value] : options.fields) {
    if (!value.empty()) request[key] = value;
  }
  return json_text(request);
}

/// Passes on the blocks that have come whole, as they are or as lines.
class CaptureFormatter {
 public:
  enum class Form : std::uint8_t { pcapng, text, json };

  explicit CaptureFormatter(Form form) : form_{form} {}

  std::string take(std::string& received) {
    std::string out;
    std::string_view rest = received;
    while (const std::optional<pcapng::Block> block = pcapng::first_block(rest)) {
      if (block->interface_name) interfaces_.push_back(*block->interface_name);
      if (block->missed) missed_ = block->missed;
      if (block->frame && frames_++ == 0) first_ = block->frame->since_1970;
      if (form_ == Form::pcapng) out += rest.substr(0, block->size);
      if (form_ != Form::pcapng && block->frame) out += line_for(*block->frame) + "\n";
      rest.remove_prefix(block->size);
    }
    received.erase(0, received.size() - rest.size());
    return out;
  }

  std::string summary() const {
    std::string text = with_separators(frames_) + (frames_ == 1 ? " frame" : " frames") + " captured";
    if (!missed_) return text + ", until the switch or its reader went";
    if (*missed_ == 0) return text;
    return text + ", and " + with_separators(static_cast<std::int64_t>(*missed_)) +
           " missed because they came faster than they were read; use a filter or --snap";
  }

 private:
  std::string line_for(const pcapng::Frame& frame) const {
    const std::string& port = interfaces_.at(frame.interface);
    const bool is_dropped = frame.direction == pcapng::Direction::unknown;
    const std::string way = is_dropped ? frame.comment : frame.direction == pcapng::Direction::in ? "in " : "out";
    Json layers{{"frame", frames_},
                {"time_ns", frame.since_1970.count()},
                {"elapsed_us", to_microseconds(frame.since_1970 - first_)},
                {"port", port},
                {is_dropped ? "drop" : "direction", trimmed(is_dropped ? way.substr(way.find(' ')) : way)}};
    decode::add_layers(layers, {Time{frame.since_1970}, {frame.bytes.begin(), frame.bytes.end()}, frame.length});
    return form_ == Form::json ? json_text(layers) : port + " " + way + " " + decode::to_line(layers);
  }

  Form form_;
  std::vector<std::string> interfaces_;
  std::int64_t frames_ = 0;
  Duration first_{};
  std::optional<std::uint64_t> missed_;
};

/// A live capture can be read as it grows, so it has its name from the start, and a second writer must be kept out.
FileDescriptor open_alone(const std::filesystem::path& path) {
  const std::string action = "write " + path.string();
  FileDescriptor file{checked(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666), action)};
  std::error_code ignored;
  const bool is_regular = std::filesystem::is_regular_file(path, ignored);
  if ((is_regular || std::filesystem::is_fifo(path, ignored)) && flock(file.get(), LOCK_EX | LOCK_NB) != 0 &&
      errno == EWOULDBLOCK)
    throw InputError{"another capture is writing " + quote(path.string()) + "; stop it, or choose another name"};
  if (is_regular) checked(ftruncate(file.get(), 0), action);
  return file;
}

/// Returns false if the output's reader has gone.
bool write_capture(int out, std::string_view bytes) {
  if (write_all(out, bytes)) return true;
  if (errno != EPIPE) checked(-1, "write the capture");
  return false;
}

}  // namespace

int capture_command(const CaptureOptions& options) {
  std::optional<Duration> duration;
  if (options.duration)
    duration = Setting::argument("--duration", *options.duration).parse_within(parse_duration, 1ms, 8760h);
  const std::string request = request_for(options);
  const ApiClient client{options.socket, ApiClient::Wanted::any};
  const ApiClient::Connection stream = client.open_stream(ApiClient::route_to("capture", options.switch_name), request);

  const bool to_file = !options.out.empty() && options.out != "-";
  const FileDescriptor file = to_file ? open_alone(options.out) : FileDescriptor{};
  using Form = CaptureFormatter::Form;
  const bool prints = options.print || (options.out.empty() && isatty(STDOUT_FILENO) != 0);
  CaptureFormatter formatter{options.json ? Form::json : prints ? Form::text : Form::pcapng};
  end_on_signals(stream->fd(), duration);
  std::cerr << "weft: capturing\n";

  using Progress = api::ClientConnection::Progress;
  std::string received;
  for (Progress progress = Progress::partial; progress == Progress::partial || progress == Progress::timed_out;) {
    received += stream->take_body();
    if (!write_capture(to_file ? file.get() : STDOUT_FILENO, formatter.take(received))) break;
    progress = stream->read_some();
  }
  std::cerr << "weft: " << formatter.summary() << '\n';
  return exit_done;
}

}  // namespace weft
