#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <utility>

// The log, on standard error. spdlog's own calls compile all of fmt again in each unit, so only log.cpp makes them.
namespace weft {

enum class LogLevel : std::uint8_t { debug, info, warning, error, off };

void open_log();
/// Lines below this level are left out. The default is `info`.
void set_log_level(LogLevel level);
void log_line(LogLevel level, std::string_view line);

template <typename... Values>
void log_debug(fmt::format_string<Values...> format, Values&&... values) {
  log_line(LogLevel::debug, fmt::format(format, std::forward<Values>(values)...));
}

template <typename... Values>
void log_info(fmt::format_string<Values...> format, Values&&... values) {
  log_line(LogLevel::info, fmt::format(format, std::forward<Values>(values)...));
}

template <typename... Values>
void log_warning(fmt::format_string<Values...> format, Values&&... values) {
  log_line(LogLevel::warning, fmt::format(format, std::forward<Values>(values)...));
}

template <typename... Values>
void log_error(fmt::format_string<Values...> format, Values&&... values) {
  log_line(LogLevel::error, fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace weft
