#pragma once

#include "config/keys/table.hpp"
#include "lab/model/lab.hpp"

// The keys of one host, as a lab's `hosts` and `nodes` give them.
namespace weft::lab {

const keys::Table& host_keys();

/// `setting` is the lab's `hosts`, with the host's entries under `nodes` merged into it. Throws InputError.
HostProfile read_host_profile(const Setting& setting, Transport transport, Rate speed);

/// The values in effect, under the keys that apply to the transport.
Json show_host_profile(const HostProfile& profile, Transport transport);

}  // namespace weft::lab
