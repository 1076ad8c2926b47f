#include "pipeline/features/acl/acl_filter.hpp"

#include <fmt/core.h>

#include "pipeline/features/acl/acl.hpp"

namespace weft::acl {
namespace {

const std::string& name_on(const Layout& layout, PortId port) { return layout.ports[port].features.acl; }

/// Null for a port without an ACL.
std::shared_ptr<const Acl> acl_on(const Layout& layout, PortId port) {
  return name_on(layout, port).empty() ? nullptr : layout.features.acls.at(name_on(layout, port));
}

class AclFilter final : public PortFeature {
 public:
  explicit AclFilter(const FeatureContext& context)
      : layout_{context.layout}, port_{context.port}, acl_{acl_on(layout_, port_)}, counters_{context.counters} {}

  MaybeDrop on_ingress(Frame& frame, Time /*now*/) override { return filter(frame.packet); }
  MaybeDrop on_decapsulated(const Frame& frame) override { return filter(frame.packet); }

  bool survives(const Layout& before) const override {
    return name_on(layout_, port_) == name_on(before, port_) && acl_on(layout_, port_)->rules() == acl_->rules();
  }

  std::string take_explanation() override {
    const std::optional<std::size_t> match = std::exchange(last_match_, {});
    return match ? counter_label(layout_, port_, *match) : "";
  }

 private:
  MaybeDrop filter(const Packet& packet) {
    const PacketFields fields = fields_of(packet.head());
    if (!fields.is_complete() && !packet.is_one_piece()) [[unlikely]]
      return filter_whole(packet);
    return judge(fields, packet);
  }

  /// Tags or IPv6 extension headers may push a frame's fields out of its first piece.
  [[gnu::noinline]] MaybeDrop filter_whole(const Packet& packet) {
    std::array<std::uint8_t, max_frame_size> whole;
    packet.copy_to(whole.data());
    return judge(fields_of(ByteSpan{whole}.first(packet.size())), packet);
  }

  MaybeDrop judge(const PacketFields& fields, const Packet& packet) {
    if (!fields.ip) return {};
    const std::size_t match = acl_->first_match(fields);
    last_match_ = match;
    counters_[match].add(packet);
    const bool is_denied = match < acl_->rules().size() && acl_->rules()[match].action == Action::deny;
    return is_denied ? Drop::acl_denied : MaybeDrop{};
  }

  const Layout& layout_;
  PortId port_;
  std::shared_ptr<const Acl> acl_;
  std::span<FrameCount> counters_;
  std::optional<std::size_t> last_match_;
};

}  // namespace

std::unique_ptr<PortFeature> make_filter(const FeatureContext& context) {
  return acl_on(context.layout, context.port) ? std::make_unique<AclFilter>(context) : nullptr;
}

std::size_t counter_count(const Layout& layout, PortId port) {
  const std::shared_ptr<const Acl> acl = acl_on(layout, port);
  return acl ? acl->rules().size() + 1 : 0;
}

std::string counter_label(const Layout& layout, PortId port, std::size_t index) {
  const std::shared_ptr<const Acl> acl = acl_on(layout, port);
  if (index == acl->rules().size()) return name_on(layout, port) + " default: permit";
  return fmt::format("{} rule {}: {}", name_on(layout, port), index + 1, to_text(acl->rules()[index]));
}

}  // namespace weft::acl
