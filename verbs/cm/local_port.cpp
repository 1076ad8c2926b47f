#include "verbs/cm/local_port.hpp"

#include "os/unix_socket.hpp"
#include "transport/cm/message.hpp"
#include "verbs/device/limits.hpp"

namespace weft::verbs {
namespace {

// Linux's ephemeral ports.
constexpr unsigned first_free_port = 32'768;
constexpr unsigned free_ports = 28'232;

}  // namespace

LocalPort::~LocalPort() {
  // The claims go first, so that whoever is then allowed to bind can also listen.
  claims_.clear();
  if (is_bound_) bindings_.remove(binding_);
}

void LocalPort::change_to(const Binding& wanted) {
  if (is_bound_) bindings_.replace(binding_, wanted);
  binding_ = wanted;
}

void LocalPort::set_reusable(bool reusable) {
  require(!is_bound_ || (reusable && claims_.empty()));
  Binding wanted = binding_;
  wanted.is_reusable = reusable;
  change_to(wanted);
}

void LocalPort::set_one_family(bool one_family) {
  Binding wanted = binding_;
  wanted.is_one_family = one_family;
  change_to(wanted);
  has_family_option_ = true;
}

void LocalPort::narrow_to(const IpAddress& address) {
  Binding wanted = binding_;
  wanted.address = address;
  change_to(wanted);
}

std::uint16_t LocalPort::bind(std::uint16_t space, const SocketAddress& address, Random& random) {
  binding_.address = address.address;
  if (!has_family_option_) binding_.is_one_family = address.address.is_ipv4() || binds_ipv6_only();
  if (address.port != 0) {
    binding_.service = cm::service_of(space, address.port);
    const int error = bindings_.try_add(binding_);
    require(error == 0, error);
    is_bound_ = true;
    return address.port;
  }
  // A port that is chosen must be one that the id could listen on.
  const bool reusable = std::exchange(binding_.is_reusable, false);
  const auto first = static_cast<unsigned>(random.next() % free_ports);
  for (unsigned tried = 0; tried < free_ports; ++tried) {
    const auto port = static_cast<std::uint16_t>(first_free_port + (first + tried) % free_ports);
    binding_.service = cm::service_of(space, port);
    is_bound_ = bindings_.try_add(binding_) == 0;
    if (!is_bound_) continue;
    if (reusable) set_reusable(true);
    return port;
  }
  binding_.is_reusable = reusable;
  refuse(EADDRNOTAVAIL);
}

void LocalPort::listen() {
  if (binding_.is_reusable) {
    Binding alone = binding_;
    alone.is_reusable = false;
    const int error = bindings_.try_replace(binding_, alone);
    require(error == 0, error);
    binding_ = alone;
  }
  std::vector<std::string> names;
  if (binding_.address.is_host()) names.push_back(listener_claim(binding_.service, binding_.address));
  for (const Family family : {Family::ipv4, Family::ipv6}) {
    const bool hears_all = !binding_.is_one_family || family == binding_.address.family();
    if (!binding_.address.is_host() && hears_all) names.push_back(listener_claim(binding_.service, family));
  }
  std::vector<FileDescriptor> claims;
  for (const std::string& name : names) require(claims.emplace_back(bind_abstract_name(name)).get() >= 0, EADDRINUSE);
  claims_ = std::move(claims);
}

bool LocalPort::hears(const IpAddress& destination) const {
  if (binding_.address.is_host()) return binding_.address == destination;
  return !binding_.is_one_family || binding_.address.family() == destination.family();
}

}  // namespace weft::verbs
