#pragma once

#include <vector>

#include "lab/sim/records.hpp"

namespace weft::lab {

class Fabric;

/// The wires that a flow's frames would take from a NIC now, as far as they get. It asks each switch in turn, and sends
/// nothing. For sprayed frames that arrive, it gives only the wires that all of them take.
std::vector<PathStep> look_up_path(Fabric& fabric, NicId from, const FlowHeaders& headers);

}  // namespace weft::lab
