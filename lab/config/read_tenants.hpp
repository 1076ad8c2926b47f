#pragma once

#include "control/config/setting.hpp"
#include "lab/lab.hpp"

namespace weft::lab {

/// Fills in the lab's tenants, and which of its switches are VTEPs and speak the edge transport. With that transport
/// and no `tenants`, all hosts are one tenant.
void read_tenants(const Setting& document, Lab& lab);

/// Refuses a flow whose ends cannot reach each other.
void check_same_tenant(const Lab& lab, NodeId from, NodeId to, const Setting& entry);

}  // namespace weft::lab
