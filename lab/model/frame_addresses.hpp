#pragma once

#include "lab/model/lab.hpp"

namespace weft::lab {

/// The addresses in one NIC's frames to another. The frames go by way of the sender's router, or straight to the
/// receiver within a tenant.
roce::Path path_between(const Lab& lab, NicId from, NicId to, std::uint16_t source_port);

}  // namespace weft::lab
