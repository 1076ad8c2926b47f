#include "config/attachment.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "base/text.hpp"

namespace weft {
namespace {

constexpr std::array<std::string_view, 7> kind_names{"af_packet", "tap", "vhost", "virtio", "memif", "pci", "dpdk"};

Attachment::Kind parse_kind(std::string_view name) {
  const auto* found = std::ranges::find(kind_names, lower_case(name));
  if (found != kind_names.end()) return static_cast<Attachment::Kind>(found - kind_names.begin());
  const std::vector<std::string> choices{kind_names.begin(), kind_names.end()};
  throw InputError{"unknown kind of port " + quote(name) + "; " + suggest(name, choices)};
}

void check_interface_name(const std::string& name) {
  constexpr std::size_t max_length = 15;
  if (name.size() > max_length || name.find_first_of("/:% ") != std::string::npos) {
    throw InputError{quote(name) + " is not an interface name; those have at most 15 characters and no / : % or space"};
  }
}

/// A PCI address with its domain and in lower case, which is how DPDK names the device.
std::string full_pci_address(const std::string& text) {
  constexpr std::string_view pattern = "0000:00:00.0";
  std::string address = lower_case(std::ranges::count(text, ':') == 1 ? "0000:" + text : text);
  const auto fits = [](unsigned char got, unsigned char want) {
    return want == '0' ? std::isxdigit(got) != 0 : got == want;
  };
  if (!std::ranges::equal(address, pattern, fits)) {
    throw InputError{quote(text) + " is not a PCI address; write it like 03:00.0 or 0000:03:00.0"};
  }
  return address;
}

void allow_only(std::initializer_list<std::string_view> known, Attachment& attachment) {
  attachment.options = lower_case(attachment.options);
  if (attachment.options.empty()) return;
  for (const std::string_view option : split(attachment.options, ',')) {
    if (std::ranges::count(known, option) > 0) continue;
    throw InputError{"unknown option " + quote(option) + "; this kind of port takes only " + quote(*known.begin()) +
                     (known.size() > 1 ? " and " + quote(*std::prev(known.end())) : "")};
  }
}

}  // namespace

Attachment Attachment::parse(std::string_view text, std::string_view folder) {
  const std::size_t colon = text.find(':');
  const std::size_t comma = std::min(text.find(',', colon), text.size());
  if (colon == std::string_view::npos || trimmed(text.substr(colon + 1, comma - colon - 1)).empty() ||
      std::ranges::any_of(text, [](unsigned char letter) { return letter < ' '; })) {
    throw InputError{quote(text) +
                     " does not name a device; write it like \"af_packet:eth1\" or \"vhost:/tmp/vm.sock\""};
  }
  Attachment result;
  result.kind = parse_kind(trimmed(text.substr(0, colon)));
  result.target = trimmed(text.substr(colon + 1, comma - colon - 1));
  result.options = trimmed(text.substr(std::min(comma + 1, text.size())));

  if (result.has_socket()) result.target = (std::filesystem::path{folder} / result.target).lexically_normal();
  // The EAL must be told of a PCI device before it starts, however the file names it.
  const bool names_pci = result.target.find_first_not_of("0123456789abcdefABCDEF:.") == std::string::npos;
  if (result.kind == Kind::dpdk && names_pci) result.kind = Kind::pci;
  if (result.kind == Kind::pci) result.target = full_pci_address(result.target);
  if (result.kind == Kind::af_packet || result.kind == Kind::tap) check_interface_name(result.target);
  if (result.kind == Kind::af_packet) allow_only({"gro", "shared"}, result);
  if (result.kind == Kind::tap) allow_only({"gro"}, result);
  if (result.kind == Kind::vhost) allow_only({"client"}, result);
  return result;
}

bool Attachment::has_option(std::string_view option) const {
  return std::ranges::any_of(split(options, ','), [&](std::string_view given) {
    return given == option || given.substr(0, given.find('=')) == option;
  });
}

bool Attachment::serves_socket() const {
  if (kind == Kind::vhost) return !has_option("client");
  if (kind == Kind::memif) return !has_option("role=client") && !has_option("socket-abstract=yes");
  return kind == Kind::virtio && has_option("server=1");
}

std::string to_text(const Attachment& attachment) {
  return std::string{kind_names[static_cast<std::size_t>(attachment.kind)]} + ":" + attachment.target +
         (attachment.options.empty() ? "" : "," + attachment.options);
}

}  // namespace weft
