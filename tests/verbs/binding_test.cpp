// rdma_cm's ports and address resolution, as drivers/infiniband/core/cma.c has them. The host has a second address.
#include <netdb.h>
#include <sys/wait.h>

#include <csignal>

#include "tests/verbs/peer.hpp"

namespace weft::test {
namespace {

constexpr const char* first_address = "h0";
constexpr const char* second_address = "198.51.100.1";
constexpr const char* silent_address = "198.51.100.77";

std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> look_up(const char* host, std::uint16_t port) {
  addrinfo* found = nullptr;
  const addrinfo any_family{};
  EXPECT_EQ(getaddrinfo(host, std::to_string(port).c_str(), &any_family, &found), 0) << host;
  return {made(found), freeaddrinfo};
}

struct Wish {
  const char* address;
  bool reusable = false;
  int one_family = -1;  // as the system has it
  bool listens = false;
};

/// An asynchronous id, with a channel of its own.
struct Id {
  Id() { must(rdma_create_id(channel, &id, nullptr, RDMA_PS_TCP)); }
  Id(const Id&) = delete;
  ~Id() {
    rdma_destroy_id(id);
    rdma_destroy_event_channel(channel);
  }

  // These return an errno, or 0.
  int set(int option, int value) const {
    return rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof value) == 0 ? 0 : errno;
  }
  int bind(const Wish& wish, std::uint16_t port) const {
    must(set(RDMA_OPTION_ID_REUSEADDR, wish.reusable ? 1 : 0));
    if (wish.one_family >= 0) must(set(RDMA_OPTION_ID_AFONLY, wish.one_family));
    if (rdma_bind_addr(id, look_up(wish.address, port)->ai_addr) != 0) return errno;
    return !wish.listens || rdma_listen(id, 1) == 0 ? 0 : errno;
  }
  int resolve(const char* host, std::uint16_t port, int timeout_ms) const {
    return rdma_resolve_addr(id, nullptr, look_up(host, port)->ai_addr, timeout_ms) == 0 ? 0 : errno;
  }

  void connect(const char* host, std::uint16_t port) const {
    must(resolve(host, port, 2000));
    EXPECT_EQ(Event { channel } -> event, RDMA_CM_EVENT_ADDR_RESOLVED);
    must(rdma_resolve_route(id, 2000));
    EXPECT_EQ(Event { channel } -> event, RDMA_CM_EVENT_ROUTE_RESOLVED);
    must(rdma_connect(id, nullptr));
  }

  rdma_event_channel* channel = made(rdma_create_event_channel());
  rdma_cm_id* id = nullptr;
};

/// Another process that holds a port until it is killed.
class Holder {
 public:
  Holder(const Wish& wish, std::uint16_t port) : process_{fork()} {
    if (process_ == 0) {
      const Id id;
      if (id.bind(wish, port) == 0) raise(SIGSTOP);
      _exit(1);
    }
    int status = 0;
    waitpid(process_, &status, WUNTRACED);
    EXPECT_TRUE(WIFSTOPPED(status));
  }
  Holder(const Holder&) = delete;
  ~Holder() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

 private:
  pid_t process_;
};

struct Rivalry {
  Wish first;
  Wish second;
  int error;
};

constexpr std::uint16_t shared_port = 4420;
constexpr std::array rivalries{
    Rivalry{{first_address}, {first_address}, EADDRINUSE},
    Rivalry{{first_address, false, -1, true}, {second_address, false, -1, true}, 0},
    Rivalry{{"0.0.0.0"}, {first_address}, EADDRNOTAVAIL},
    Rivalry{{first_address}, {"0.0.0.0"}, EADDRNOTAVAIL},
    Rivalry{{"127.0.0.1"}, {first_address}, EADDRNOTAVAIL},
    Rivalry{{"0.0.0.0"}, {"::"}, EADDRNOTAVAIL},
    Rivalry{{"0.0.0.0", false, -1, true}, {"::", false, 1, true}, 0},
    Rivalry{{"0.0.0.0", false, 0}, {"::", false, 1}, EADDRNOTAVAIL},
    Rivalry{{"::", false, 1}, {first_address}, 0},
    Rivalry{{first_address, true}, {first_address, true}, 0},
    Rivalry{{"0.0.0.0", true}, {first_address, true}, 0},
    Rivalry{{first_address, true}, {first_address}, EADDRINUSE},
    Rivalry{{first_address}, {first_address, true}, EADDRINUSE},
    Rivalry{{first_address, true}, {first_address, true, -1, true}, EADDRINUSE},
    Rivalry{{first_address, true, -1, true}, {first_address, true}, EADDRINUSE},
};

TEST(Binding, IdsOfOneProcessShareAPortAsInLinux) {
  for (const Rivalry& rivalry : rivalries) {
    SCOPED_TRACE(&rivalry - rivalries.data());
    const Id first;
    ASSERT_EQ(first.bind(rivalry.first, shared_port), 0);
    EXPECT_EQ(Id{}.bind(rivalry.second, shared_port), rivalry.error);
  }
}

TEST(Binding, SoDoThoseOfTwoAndAPortGoesWithItsProcess) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer allows no thread after a fork";
#endif
  for (const Rivalry& rivalry : rivalries) {
    SCOPED_TRACE(&rivalry - rivalries.data());
    {
      const Holder first{rivalry.first, shared_port};
      EXPECT_EQ(Id{}.bind(rivalry.second, shared_port), rivalry.error);
    }
    EXPECT_EQ(Id{}.bind(rivalry.second, shared_port), 0);
  }
}

TEST(Binding, AChosenPortCanBeBoundAgainInTheOtherFamily) {
  const Id first;
  ASSERT_EQ(first.bind({"0.0.0.0"}, 0), 0);
  const std::uint16_t port = ntohs(rdma_get_src_port(first.id));
  EXPECT_EQ(Id{}.bind({"::", false, 1}, port), 0);
  EXPECT_EQ(Id{}.bind({"::", false, 0}, port), EADDRNOTAVAIL);
}

TEST(Binding, OptionsChangeOnlyWhileLinuxLetsThem) {
  const Id id;
  ASSERT_EQ(id.bind({first_address}, shared_port), 0);
  EXPECT_EQ(id.set(RDMA_OPTION_ID_REUSEADDR, 0), EINVAL);
  EXPECT_EQ(id.set(RDMA_OPTION_ID_REUSEADDR, 1), 0);
  EXPECT_EQ(Id{}.bind({first_address, true}, shared_port), 0);
  must(rdma_listen(id.id, 1));
  EXPECT_EQ(id.set(RDMA_OPTION_ID_REUSEADDR, 1), EINVAL);
  EXPECT_EQ(id.set(RDMA_OPTION_ID_AFONLY, 1), EINVAL);
}

TEST(Binding, ARequestReachesTheListenerOnItsAddressOrIsRefused) {
  const Id first;
  ASSERT_EQ(first.bind({first_address, false, -1, true}, shared_port), 0);
  const Id early;
  early.connect(second_address, shared_port);
  EXPECT_EQ(Event { early.channel } -> event, RDMA_CM_EVENT_REJECTED);

  const Id second;
  ASSERT_EQ(second.bind({second_address, false, -1, true}, shared_port), 0);
  const Id caller;
  caller.connect(second_address, shared_port);
  rdma_cm_id* const accepted = Event { second.channel } -> id;
  EXPECT_FALSE(is_readable(first.channel->fd));
  rdma_destroy_id(accepted);
}

TEST(Binding, ARequestThatIsBeingAnsweredOutlivesItsListenerAndLeavesThePortFree) {
  const Id caller;
  rdma_cm_id* accepted = nullptr;
  const Id elsewhere;
  {
    const Id listener;
    ASSERT_EQ(listener.bind({first_address, false, -1, true}, shared_port), 0);
    caller.connect(first_address, shared_port);
    accepted = Event { listener.channel } -> id;
    must(rdma_migrate_id(accepted, elsewhere.channel));
  }
  EXPECT_EQ(Id{}.bind({first_address, false, -1, true}, shared_port), 0);
  // Past the request's first repeat, and the waits for a listener that a refusal of it would start.
  usleep(1'500'000);
  must(rdma_accept(accepted, nullptr));
  EXPECT_EQ(Event { caller.channel } -> event, RDMA_CM_EVENT_CONNECT_RESPONSE);
  rdma_destroy_id(accepted);
}

TEST(Binding, AnAsynchronousResolveReturnsBeforeItsEventAndKeepsItsTimeout) {
  const Id patient;
  ASSERT_EQ(patient.resolve(silent_address, 1, 600'000), 0);
  EXPECT_EQ(patient.resolve(silent_address, 1, 600'000), EINVAL);

  const Id hasty;
  ASSERT_EQ(hasty.resolve(silent_address, 1, 20), 0);
  {
    const Event event{hasty.channel};
    EXPECT_EQ(std::pair(event->event, event->status), std::pair(RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT));
  }
  ASSERT_EQ(hasty.resolve(second_address, 1, 20), 0);
  EXPECT_EQ(Event { hasty.channel } -> event, RDMA_CM_EVENT_ADDR_RESOLVED);
  EXPECT_FALSE(is_readable(patient.channel->fd));
}

}  // namespace
}  // namespace weft::test
