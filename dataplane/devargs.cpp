#include "dataplane/devargs.hpp"

#include <fmt/format.h>

#include <map>

namespace weft {
namespace {

std::string with_options(const std::string& device, const std::string& options) {
  return options.empty() ? device : device + "," + options;
}

/// `key=value`, unless the user's options set that key.
std::string unless_given(const Attachment& attachment, const std::string& key, const std::string& value) {
  return attachment.has_option(key) ? "" : fmt::format(",{}={}", key, value);
}

}  // namespace

std::string devargs_for(const Attachment& attachment, PortId port, std::size_t rx_queues) {
  using Kind = Attachment::Kind;
  std::string device = attachment.target;
  if (attachment.kind == Kind::virtio) {
    // The driver wants an address of its own, though none of the switch's frames carries it.
    device = fmt::format("net_virtio_user_weft{},path={}", port, attachment.target) +
             unless_given(attachment, "queue_size", "1024") + unless_given(attachment, "mac", "02:00:00:00:00:01");
    if (rx_queues > 1) device += unless_given(attachment, "queues", std::to_string(rx_queues));
  } else if (attachment.kind == Kind::memif) {
    device = fmt::format("net_memif_weft{},socket={}", port, attachment.target) +
             unless_given(attachment, "role", "server") + unless_given(attachment, "socket-abstract", "no");
  } else if (!attachment.representor.empty()) {
    device += ",representor=" + attachment.representor;
  }
  return with_options(device, attachment.options);
}

std::vector<std::string> pci_devargs(std::span<const Attachment> attachments) {
  struct Wanted {
    std::string options;
    std::string family;  // "vf" of vf0, or "pf0vf" of pf0vf1
    std::vector<std::string> numbers;
  };
  std::map<std::string, Wanted> devices;
  for (const Attachment& attachment : attachments) {
    if (attachment.kind != Attachment::Kind::pci) continue;
    Wanted& wanted = devices[attachment.target];
    if (wanted.options.empty()) wanted.options = attachment.options;
    if (attachment.representor.empty()) continue;
    // One argument lists representors of one family. Any others are added to the device when their port is opened.
    const std::size_t number_at = attachment.representor.find_last_not_of("0123456789") + 1;
    if (wanted.family.empty()) wanted.family = attachment.representor.substr(0, number_at);
    if (wanted.family == attachment.representor.substr(0, number_at)) {
      wanted.numbers.push_back(attachment.representor.substr(number_at));
    }
  }
  std::vector<std::string> devargs;
  for (const auto& [address, wanted] : devices) {
    const std::string representors = fmt::format(",representor={}[{}]", wanted.family, fmt::join(wanted.numbers, ","));
    devargs.push_back(with_options(address + (wanted.numbers.empty() ? "" : representors), wanted.options));
  }
  return devargs;
}

}  // namespace weft
