#pragma once

#include "cli/commands.hpp"
#include "mgmt/api/server.hpp"

namespace weft {

/// Reads --listen and --token-file. Throws InputError.
api::Endpoints endpoints_for(const ListenOptions& options, std::filesystem::path socket);

}  // namespace weft
