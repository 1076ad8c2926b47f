#pragma once

#include <sys/eventfd.h>
#include "os/descriptor.hpp"

namespace weft {

/// A descriptor that becomes readable when it is signalled. It never blocks.
inline FileDescriptor open_eventfd() {
  return FileDescriptor{checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")};
}

inline void signal_eventfd(int fd) { eventfd_write(fd, 1); }

inline void clear_eventfd(int fd) {
  eventfd_t signals = 0;
  eventfd_read(fd, &signals);
}

}  // namespace weft
