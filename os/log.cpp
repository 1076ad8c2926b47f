#include "os/log.hpp"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <array>

namespace weft {
namespace {

spdlog::level::level_enum spdlog_level(LogLevel level) {
  namespace levels = spdlog::level;
  constexpr std::array in_order{levels::debug, levels::info, levels::warn, levels::err, levels::off};
  return in_order.at(static_cast<std::size_t>(level));
}

}  // namespace

void open_log() {
  spdlog::set_default_logger(spdlog::stderr_color_mt("weft"));
  spdlog::set_pattern("%H:%M:%S.%e %^%l%$ %v");
}

void set_log_level(LogLevel level) { spdlog::set_level(spdlog_level(level)); }

void log_line(LogLevel level, std::string_view line) {
  spdlog::default_logger_raw()->log(spdlog_level(level), spdlog::string_view_t{line});
}

}  // namespace weft
