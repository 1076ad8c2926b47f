#include "mgmt/capture/pcapng.hpp"

#include <map>
#include <stdexcept>
#include <utility>

namespace weft::pcapng {
namespace {

struct Stamp {
  std::uint32_t interface;
  std::uint32_t time_high;
  std::uint32_t time_low;
};

struct FrameFields {
  Stamp stamp;
  std::uint32_t kept;
  std::uint32_t length;
};

Stamp stamp_of(std::uint32_t interface, Duration since_1970) {
  const auto time = static_cast<std::uint64_t>(since_1970.count());
  return {interface, static_cast<std::uint32_t>(time >> 32), static_cast<std::uint32_t>(time)};
}

std::string_view as_text(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

void put(std::string& out, const auto& value) { out += as_text(bytes_of(value)); }
void put_padded(std::string& out, std::string_view bytes) {
  out.append(bytes).append(padded(bytes.size()) - bytes.size(), '\0');
}

void put_option(std::string& out, Option code, std::string_view value) {
  put(out, code);
  put(out, static_cast<std::uint16_t>(value.size()));
  put_padded(out, value);
}

void write_block(std::string& out, Type type, auto write_body) {
  const std::size_t start = out.size();
  put(out, std::array<std::uint32_t, 2>{type});
  write_body();
  put_option(out, end, {});
  const auto size = static_cast<std::uint32_t>(out.size() - start + sizeof(std::uint32_t));
  store(&out[start + sizeof type], size);
  put(out, size);
}

std::string_view take(std::string_view& bytes, std::size_t size) {
  if (padded(size) > bytes.size()) throw std::runtime_error{"the switch sent a capture that cannot be read"};
  return std::exchange(bytes, bytes.substr(padded(size))).substr(0, size);
}

template <typename Value>
Value take_as(std::string_view& bytes) {
  return load<Value>(take(bytes, sizeof(Value)).data());
}

std::map<std::uint16_t, std::string_view> options_in(std::string_view bytes) {
  std::map<std::uint16_t, std::string_view> options;
  while (!bytes.empty()) {
    const auto [code, size] = take_as<std::array<std::uint16_t, 2>>(bytes);
    options[code] = take(bytes, size);
  }
  return options;
}

Frame read_frame(std::string_view body) {
  const auto [stamp, kept, length] = take_as<FrameFields>(body);
  const std::string_view bytes = take(body, kept);
  auto options = options_in(body);
  return {stamp.interface,
          Duration{std::int64_t{stamp.time_high} << 32 | stamp.time_low},
          length,
          {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()},
          take_as<Direction>(options[flags]),
          std::string{options[comment]}};
}

}  // namespace

void write_section(std::string& out) {
  write_block(out, section_block, [&] {
    put(out, byte_order_magic);
    put(out, std::array<std::uint16_t, 2>{1, 0});
    put(out, std::int64_t{-1});  // its length is not known
  });
}

void write_interface(std::string& out, const std::string& name, std::uint32_t snap_length) {
  constexpr std::uint32_t ethernet = 1;
  constexpr std::uint8_t nanoseconds = 9;
  write_block(out, interface_block, [&] {
    put(out, std::array{ethernet, snap_length});
    put_option(out, interface_name, name);
    put_option(out, time_resolution, as_text(bytes_of(nanoseconds)));
  });
}

void write_frame(std::string& out, const Frame& frame) {
  write_block(out, frame_block, [&] {
    put(out, FrameFields{stamp_of(frame.interface, frame.since_1970), static_cast<std::uint32_t>(frame.bytes.size()),
                         frame.length});
    put_padded(out, as_text(frame.bytes));
    put_option(out, flags, as_text(bytes_of(frame.direction)));
    if (!frame.comment.empty()) put_option(out, comment, frame.comment);
  });
}

void write_statistics(std::string& out, Duration since_1970, std::uint64_t missed) {
  write_block(out, statistics_block, [&] {
    put(out, stamp_of(0, since_1970));
    put_option(out, dropped, as_text(bytes_of(missed)));
  });
}

std::optional<Block> first_block(std::string_view bytes) {
  if (bytes.size() < framing_size) return {};
  const auto [type, size] = take_as<std::array<std::uint32_t, 2>>(bytes);
  if (size > bytes.size() + 2 * sizeof size) return {};
  std::string_view body = take(bytes, std::max<std::size_t>(size, framing_size) - framing_size);
  Block block{std::max<std::size_t>(size, framing_size)};
  if (type == frame_block) block.frame = read_frame(body);
  if (type == interface_block) {
    take_as<std::uint64_t>(body);
    block.interface_name = options_in(body)[interface_name];
  }
  if (type == statistics_block) {
    take_as<Stamp>(body);
    block.missed = take_as<std::uint64_t>(options_in(body)[dropped]);
  }
  return block;
}

}  // namespace weft::pcapng
