#include "cli/presets.hpp"

#include <cstdlib>

namespace weft {

Presets device_presets() {
  return {
      // NCCL 2.28 crashes on a device that is not mlx5, unless its GPU-initiated networking goes by the proxy.
      {"NCCL_GIN_TYPE", "2"},
      // Debian's Open MPI leaves out UCX and libfabric in its settings, and so uses TCP. An empty list allows all.
      {"OMPI_MCA_pml", ""},
      {"OMPI_MCA_mtl", ""},
      {"OMPI_MCA_osc", ""},
      // Open MPI then loads both, and UCX's patch of munmap() replaces the one that keeps libfabric's cache true.
      {"FI_MR_CACHE_MAX_COUNT", "0"},
      // Open MPI prefers UCX only on devices that are named mlx*.
      {"OMPI_MCA_opal_common_ucx_devices", "any"},
      // UCX takes TCP on the device's interface for a second rail, or a faster one, and writes large messages by it.
      {"UCX_TCP_PUT_ENABLE", "n"},
  };
}

Presets launcher_presets(const std::string& remote_shell) {
  return {
      {"OMPI_MCA_plm_rsh_agent", remote_shell},
      {"PRTE_MCA_plm_ssh_agent", remote_shell},
      {"HYDRA_LAUNCHER_EXEC", remote_shell},
      // The hosts share the machine's cores, and Open MPI would bind each host's first rank to the same one.
      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
      {"PRTE_MCA_hwloc_default_binding_policy", "none"},
      // Open MPI names its folder in /tmp for the host and the user, which another lab on the machine may share.
      {"OMPI_MCA_orte_tmpdir_base", "/dev/shm"},
      {"PRTE_MCA_prte_tmpdir_base", "/dev/shm"},
  };
}

Presets rank_presets(std::size_t rank, std::size_t ranks, const std::string& first_host) {
  return {{"RANK", std::to_string(rank)}, {"WORLD_SIZE", std::to_string(ranks)}, {"LOCAL_RANK", "0"},
          {"LOCAL_WORLD_SIZE", "1"},      {"MASTER_ADDR", first_host},           {"MASTER_PORT", "29500"}};
}

std::string apply_presets(const Presets& presets) {
  std::string lines;
  for (const auto& [name, value] : presets) {
    setenv(name.c_str(), value.c_str(), 0);
    lines.append(name).append("=\"").append(value).append("\"\n");
  }
  return lines;
}

}  // namespace weft
