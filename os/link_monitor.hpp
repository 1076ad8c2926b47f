#pragma once

#include "os/descriptor.hpp"

namespace weft {

/// Readable when any interface in this network namespace changes. Read it empty with drain_link_monitor().
FileDescriptor open_link_monitor();
void drain_link_monitor(const FileDescriptor& monitor);

}  // namespace weft
