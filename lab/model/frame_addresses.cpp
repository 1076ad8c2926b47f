#include "lab/model/frame_addresses.hpp"

namespace weft::lab {

roce::Path path_between(const Lab& lab, NicId from, NicId to, std::uint16_t source_port) {
  const MacAddress router = Addressing::mac_of(lab.topology.downlink_of(from));
  return {.source_mac = lab.mac_of(from),
          .destination_mac = lab.tenant_of[from.host] ? lab.mac_of(to) : router,
          .source = lab.address_of(from),
          .destination = lab.address_of(to),
          .source_port = source_port,
          .traffic_class = lab.profiles[from]->traffic_class};
}

}  // namespace weft::lab
