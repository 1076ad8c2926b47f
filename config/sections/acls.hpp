#pragma once

#include "config/keys/types.hpp"
#include "config/switch_config.hpp"

// The `acls` section, and a port's `acl`.
namespace weft {

inline constexpr std::size_t max_acls = 1024;

/// A list of rules, which is indexed as it is read.
keys::Type<std::shared_ptr<const acl::Acl>> acl_type();

/// Refuses a port whose `acl` is not under `acls`. Otherwise it gives the name the letter case that it has there.
void check_port_acl(const Setting& setting, PortFeatureSettings& port, const SwitchFeatureSettings& of_switch);

}  // namespace weft
