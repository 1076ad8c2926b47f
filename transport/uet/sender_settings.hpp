#pragma once

#include "transport/uet/paths.hpp"

namespace weft::uet {

/// How a sender behaves toward every peer.
struct SenderSettings {
  Spraying spraying = Spraying::reps;
  /// Whether REPS reuses the path of each packet that an ACK covers, and not only of the packet that the ACK names.
  bool recycles_every_path = false;
  /// A floor under the timeout, which is otherwise 8 base round trips.
  Duration min_timeout{};
  /// A silence fails a connection once it outlasts both `retries` doublings of the timeout and `patience`.
  unsigned retries = 5;
  Duration patience{};
  /// A packet that the receiver has refused many times fails its connection after this long.
  Duration refusal_limit = Duration::max();
  /// Whether a NACK for want of buffer is flow control, which may last for any time.
  bool waits_for_buffer = false;
};

}  // namespace weft::uet
