#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "lab/model/lab.hpp"
#include "verbs/hub/shared_port.hpp"

namespace weft::lab {

/// What a host's kernel and its verbs programs are set up with.
struct HostSetup {
  IpPrefix address;
  std::optional<IpAddress> gateway;  // none in a tenant, whose hosts are all on its link
  std::uint32_t mtu = 0;
  verbs::PortSettings port;
};

/// A lab as it is to run live.
struct LivePlan {
  static constexpr NodeId max_hosts = 4096;

  Setting document;  // the document that the lab was read from
  Lab lab;
  std::int64_t dilation = 1;
  std::vector<HostSetup> hosts;
  std::vector<std::string> notes;  // how the live lab differs from its file
};

/// Plans a lab's file as a live lab, and chooses a dilation if none is given. Throws InputError.
LivePlan plan_live(Setting document, const std::filesystem::path& folder, std::optional<std::int64_t> dilation);

}  // namespace weft::lab
