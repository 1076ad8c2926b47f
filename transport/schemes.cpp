#include "transport/schemes.hpp"

#include "transport/dcqcn/scheme.hpp"
#include "transport/hpcc/scheme.hpp"
#include "transport/uet/scheme.hpp"

namespace weft {
namespace {

class NoControl final : public CongestionScheme {
 public:
  using CongestionScheme::CongestionScheme;

  std::string name() const override { return "none"; }
  Needs needs() const override { return {}; }
  ControlPtr make_control(const NetworkProfile& /*network*/, ControlPool& pool) const override {
    return pool.make<CongestionControl>();
  }
};

std::unique_ptr<CongestionScheme> make_dcqcn(const std::string& variant, Rate line_rate) {
  using dcqcn::Variant;
  const Variant named = variant == to_text(Variant::paper) ? Variant::paper : Variant::nvidia;
  return std::make_unique<dcqcn::Scheme>(dcqcn::Parameters::defaults(named, line_rate));
}

}  // namespace

std::vector<SchemeEntry>& congestion_schemes() {
  static std::vector<SchemeEntry> schemes{
      {"none", {}, make_scheme<NoControl>},
      {"dcqcn", {to_text(dcqcn::Variant::paper), to_text(dcqcn::Variant::nvidia)}, make_dcqcn},
      {"hpcc", {}, make_scheme<hpcc::Scheme>},
      {"nscc", {}, make_scheme<uet::NsccScheme>},
      {"rccc", {}, make_scheme<uet::RcccScheme>},
      {"nscc+rccc", {}, make_scheme<uet::NsccWithRcccScheme>},
  };
  return schemes;
}

}  // namespace weft
