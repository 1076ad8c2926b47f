#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/features/aggregation/aggregation_tree.hpp"

// What a switch's configuration says about its port features. Rows of the key tables point straight into these structs,
// and the plan copies them whole into the Layout. Nearly all the code includes this header, so keep it light.
namespace weft {

namespace acl {
class Acl;
}

struct PortFeatureSettings {
  std::string acl;                   // a name in SwitchFeatureSettings::acls; empty for none
  std::vector<std::uint16_t> pkeys;  // the partition keys that the port lets in and out; empty for all
};

struct SwitchFeatureSettings {
  std::map<std::string, std::shared_ptr<const acl::Acl>> acls;
  std::vector<AggregationTree> trees;  // set by a lab; a switch file has no key for them
};

}  // namespace weft
