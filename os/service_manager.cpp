#include "os/service_manager.hpp"

#include <systemd/sd-daemon.h>
#include <system_error>
#include "os/clock.hpp"
#include "os/log.hpp"

namespace weft {
namespace {

std::string in_microseconds(Duration span) {
  return std::to_string(std::chrono::duration_cast<std::chrono::microseconds>(span).count());
}

void notify(const std::string& state) {
  if (const int result = sd_notify(0, state.c_str()); result < 0)
    log_warning("cannot notify the service manager: {}", std::generic_category().message(-result));
}

}  // namespace

void notify_waiting_for(const std::string& port, Duration timeout) {
  constexpr std::chrono::seconds to_open_devices{30};
  notify("STATUS=waiting for the device of " + port +
         "\nEXTEND_TIMEOUT_USEC=" + in_microseconds(timeout + to_open_devices));
}

void notify_ready() { notify("READY=1\nSTATUS=forwarding"); }

void notify_reloading() { notify("RELOADING=1\nMONOTONIC_USEC=" + in_microseconds(monotonic_now() - Time{})); }

void notify_stopping() { notify("STOPPING=1\nSTATUS=stopping"); }

}  // namespace weft
