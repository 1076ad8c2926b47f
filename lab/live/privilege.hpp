#pragma once

#include <stdexcept>
#include <string>

#include "os/descriptor.hpp"

// What a live lab needs of the machine. `weft doctor` tries the same steps.
namespace weft::lab {

/// The machine has refused a step. The message gives the cause, and on further lines how to allow the step.
struct PrivilegeError : std::runtime_error {
  PrivilegeError(const std::string& cause, const std::string& fix) : std::runtime_error{cause + ".\n" + fix} {}
};

/// Gets this process, which must have one thread, the right to make network namespaces, by a user namespace if need be.
/// The user stays who they are, so that programs on the hosts see their files as usual. Throws PrivilegeError.
void gain_privilege();
/// Moves this process to a new network namespace. Throws PrivilegeError.
void enter_new_network();
/// Throws PrivilegeError unless /dev/net/tun opens.
void require_tun_driver();

}  // namespace weft::lab
