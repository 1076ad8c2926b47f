#pragma once

#include <map>
#include <unordered_map>

#include "lab/model/lab.hpp"
#include "lab/sim/impairment.hpp"

namespace weft::lab {

/// Whose frames crossed each link while it or its host had a fault, and what the fault did to them. It goes by the
/// frames' addresses, so it sees acknowledgements and sprayed frames, whose paths no one keeps.
class FaultLedger {
 public:
  struct Counts {
    std::uint64_t frames = 0;
    Bytes bytes;  // on the wire
    std::uint64_t lost = 0;
    std::uint64_t lost_tails = 0;  // that ended a message
    std::uint64_t duplicated = 0;
    std::uint64_t overtaken = 0;

    static Counts of(const Packet& packet, const Harm& harm);
    Counts& operator+=(const Counts& other);
  };

  struct Crossings {
    Counts all;
    Counts data;
    Time first = never;
    Time last{};

    Crossings& operator+=(const Crossings& other);
  };

  /// Two hosts, or two VTEPs for what they say to each other. Frames that cross only one link have neither: pauses,
  /// credits and a reduction's segments.
  struct Ends {
    NodeId from = no_id;
    NodeId to = no_id;
    bool is_data = false;

    auto operator<=>(const Ends&) const = default;
  };

  explicit FaultLedger(const Lab& lab);

  Ends ends_of(const Packet& packet) const;
  void note(WireId wire, const Packet& packet, const Harm& harm, Time now);
  const std::map<Ends, Crossings>& crossings_of(WireId wire) const;

 private:
  struct Hash {
    std::size_t operator()(const IpAddress& address) const { return address.hash(); }
  };

  std::unordered_map<IpAddress, NodeId, Hash> nodes_;
  std::map<WireId, std::map<Ends, Crossings>> crossings_;
};

}  // namespace weft::lab
