#include "lab/live/privilege.hpp"

#include <sched.h>

#include <filesystem>

#include "os/files.hpp"
#include "os/namespaces.hpp"
#include "os/tun.hpp"

namespace weft::lab {
namespace {

/// The AppArmor profile names the installed program, so it does nothing for a weft that is run from a checkout.
std::string apparmor_fix() {
  namespace fs = std::filesystem;
  constexpr const char* in_prefix = "share/weft/weft.apparmor";
  std::error_code ignored;
  const fs::path beside = fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() / in_prefix;
  const bool is_installed = beside.is_absolute() && fs::exists(beside, ignored);
  return std::string{is_installed ? "load weft's" : "install weft's package, and load its"} +
         " AppArmor profile. Every local user can then get a user namespace through weft:\n"
         "  sudo install -m 644 " +
         (is_installed ? beside : fs::path{"/usr"} / in_prefix).string() +
         " /etc/apparmor.d/weft\n"
         "  sudo apparmor_parser --replace /etc/apparmor.d/weft\n"
         "Or for every program: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0";
}

std::string fix_for(int error) {
  const std::string apparmor = apparmor_fix();
  std::string elsewhere = "On Ubuntu 24.04 and later, " + apparmor +
                          "\nIn a container: start it with --privileged, or with --cap-add SYS_ADMIN --cap-add "
                          "NET_ADMIN --cap-add SYS_PTRACE --device /dev/net/tun";
  if (read_word("/proc/sys/kernel/unprivileged_userns_clone") == "0")
    return "Allow them: sudo sysctl kernel.unprivileged_userns_clone=1";
  if (error == ENOSPC)
    return "Allow more: sudo sysctl user.max_user_namespaces=16384 user.max_net_namespaces=16384\n" + elsewhere;
  if (read_word("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1")
    return "AppArmor restricts them, so " + apparmor;
  return elsewhere;
}

[[noreturn]] void explain_denial(int error) {
  throw PrivilegeError{
      "a live lab needs user namespaces, and this machine denies them (" + std::generic_category().message(error) + ")",
      fix_for(error) + "\nOr run weft up and weft exec with sudo."};
}

}  // namespace

void gain_privilege() {
  if (unshare(CLONE_NEWNET) == 0) return;
  try {
    enter_new_user_namespace();
  } catch (const std::system_error& error) {
    explain_denial(error.code().value());
  }
}

void enter_new_network() {
  if (unshare(CLONE_NEWNET) != 0) explain_denial(errno);
}

void require_tun_driver() {
  try {
    open_tun_driver();
  } catch (const TunDriverError& error) {
    throw PrivilegeError{error.cause(),
                         "Load it: sudo modprobe tun && sudo chmod 666 /dev/net/tun\n"
                         "In a container: start it with --device /dev/net/tun"};
  }
}

}  // namespace weft::lab
