#pragma once

#include "config/keys/table.hpp"
#include "config/setting.hpp"
#include "lab/model/lab.hpp"

namespace weft::lab {

/// Fills in the lab's tenants, and which of its switches are VTEPs and speak the edge transport. With that transport
/// and no `tenants`, all hosts are one tenant. Under InfiniBand, it gives each host's port a partition key instead.
void read_tenants(const Setting& document, Lab& lab);

const keys::Table& tenant_keys();

}  // namespace weft::lab
