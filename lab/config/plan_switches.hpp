#pragma once

#include "config/keys/table.hpp"
#include "lab/model/lab.hpp"

namespace weft::lab {

/// Writes each switch's file from the topology, `switches` and `nodes`, and reads it as `weft run` would. Fills in the
/// lab's switches and warnings. Throws InputError.
void plan_switches(const Setting& document, Lab& lab);

/// The file that one switch was read from, without the tables and the BGP settings that the lab works out.
Setting switch_file(const Setting& document, const Lab& lab, NodeId node);

/// What a lab's file may say of a switch: the keys of a switch file that the lab does not decide, and a few of its own.
const keys::Table& lab_switch_keys();

}  // namespace weft::lab
