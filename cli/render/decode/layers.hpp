#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "config/json.hpp"
#include "mgmt/capture/capture.hpp"
#include "net/ip.hpp"

// What `weft decode` finds in a frame: a JSON object with a key for each layer. docs/commands.md gives the names.
namespace weft::decode {

/// Adds the layers of any bytes at all, and `problems` when something is wrong with them.
void add_layers(Json& layers, CapturedFrame frame);

/// Adds RoCE's layers. `ip` is well formed, and the capture holds its first `at_hand` bytes, which cover the BTH.
void add_roce(Json& layers, IpView ip, std::size_t at_hand);

/// Adds UET's layers. `ip` is well formed, and the capture holds its first `at_hand` bytes. Returns the frame that
/// weft's edge transport wraps, if there is one.
std::optional<ByteSpan> add_uet(Json& layers, IpView ip, std::size_t at_hand);

void add_problem(Json& layers, const char* problem);

/// A frame's object for people to read, with no line end.
std::string to_line(const Json& layers);

}  // namespace weft::decode
