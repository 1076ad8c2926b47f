#pragma once

#include <array>
#include <vector>

#include "base/token_bucket.hpp"
#include "pipeline/frame.hpp"
#include "pipeline/layout.hpp"

namespace weft {

/// Each class of punt has a rate of its own, so that pings cannot starve ARP, nor a tenant's ARP the underlay's, nor
/// either BGP.
enum class PuntClass : std::uint8_t { resolution, vlan_resolution, bgp, lldp, service, error, learning, count };

/// Control-plane policing (CoPP) limits what one shard asks of the control side. A quarter of each class's rate is
/// shared out equally among the ports and VLANs, so that one's flood leaves the others a part. What they do not use
/// goes to whoever asks.
class Copp {
 public:
  explicit Copp(const Layout& layout) : layout_{layout} { reconfigure(); }

  void reconfigure() { own_.resize(layout_.ports.size() + layout_.vlans.size()); }
  bool allows(PuntClass kind, const Frame& frame, Time now);

 private:
  using Buckets = std::array<TokenBucket, static_cast<std::size_t>(PuntClass::count)>;

  const Layout& layout_;
  Buckets common_;
  std::vector<Buckets> own_;  // the ports' buckets, then the VLANs'
};

}  // namespace weft
