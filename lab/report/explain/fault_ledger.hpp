#pragma once

#include <map>
#include <variant>

#include "lab/model/lab.hpp"
#include "lab/model/nics_by_address.hpp"
#include "lab/sim/impairment.hpp"

namespace weft::lab {

/// Records whose frames crossed each link while the link or its host had a fault, and what the fault did to them. The
/// ledger goes by the frames' addresses, so it sees acknowledgements and sprayed frames, whose paths are not recorded.
class FaultLedger {
 public:
  struct Counts {
    std::uint64_t frames = 0;
    Bytes bytes;  // bytes on the wire
    std::uint64_t lost = 0;
    std::uint64_t lost_tails = 0;  // lost frames that ended a message
    std::uint64_t duplicated = 0;
    std::uint64_t overtaken = 0;

    static Counts of(const Packet& packet, const Damage& damage);
    Counts& operator+=(const Counts& other);
  };

  struct Crossings {
    Counts all;
    Counts data;
    Time first = never;
    Time last{};

    Crossings& operator+=(const Crossings& other);
  };

  /// Whose address a frame has: a NIC's, or the VTEP's of a switch. Frames that cross only one link have neither:
  /// pauses, credits and a reduction's segments.
  using End = std::variant<std::monostate, NicId, NodeId>;

  struct Ends {
    End from{};
    End to{};
    bool is_data = false;

    bool are_known() const { return !std::holds_alternative<std::monostate>(from); }

    auto operator<=>(const Ends&) const = default;
  };

  explicit FaultLedger(const Lab& lab);

  Ends ends_of(const Packet& packet) const;
  void note(WireId wire, const Packet& packet, const Damage& damage, Time now);
  const std::map<Ends, Crossings>& crossings_of(WireId wire) const;

 private:
  End end_at(const IpAddress& address) const;

  NicsByAddress nics_;
  std::map<IpAddress, NodeId> vteps_;
  std::map<WireId, std::map<Ends, Crossings>> crossings_;
};

}  // namespace weft::lab
