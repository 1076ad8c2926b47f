#include <iostream>
#include <nlohmann/json.hpp>

#include "base/unit_text.hpp"
#include "cli/commands.hpp"
#include "cli/render/decode/layers.hpp"
#include "config/json.hpp"

namespace weft {

int decode_command(const DecodeOptions& options) {
  const std::filesystem::path file = options.file == "-" ? "/dev/stdin" : options.file;
  CaptureReader capture{file};
  std::error_code ignored;
  const bool live = !std::filesystem::is_regular_file(file, ignored);
  Time first;
  for (std::uint64_t number = 1; std::cout; ++number) {
    std::optional<CapturedFrame> frame = capture.next_as_captured();
    if (!frame) break;
    if (number == 1) first = frame->time;
    Json layers{{"frame", number},
                {"time_ns", frame->time.time_since_epoch().count()},
                {"elapsed_us", to_microseconds(frame->time - first)}};
    decode::add_layers(layers, std::move(*frame));
    std::cout << (options.json ? json_text(layers) : decode::to_line(layers)) << '\n';
    if (live) std::cout.flush();
  }
  return exit_done;
}

}  // namespace weft
