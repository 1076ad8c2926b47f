#pragma once

namespace weft {

/// Whether the process has a capability, such as CAP_NET_RAW, in its own user namespace.
bool has_capability(unsigned capability);

/// Makes the capabilities that the process has ambient, so that the programs that it runs have them too.
void keep_capabilities_through_exec();

}  // namespace weft
