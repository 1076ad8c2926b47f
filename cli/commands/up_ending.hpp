#pragma once

#include "cli/commands.hpp"

namespace weft {

namespace lab {
class LiveLab;
}  // namespace lab

/// Says how a stopped lab's bytes crossed, and writes its report. Returns `status`, the script's, unless that is 0 and
/// --require-rdma is not met or the report cannot be written.
int conclude_lab(const UpOptions& options, lab::LiveLab& live, int status);

}  // namespace weft
