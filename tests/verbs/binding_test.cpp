// rdma_cm's ports and address resolution, and the GID table, as cma.c and cache.c in drivers/infiniband/core have them.
// For the Binding tests the host has a second address. The others add their own.
#include <arpa/inet.h>
#include <netdb.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <optional>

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

  void find_route(const char* host, std::uint16_t port) const {
    must(resolve(host, port, 2000));
    EXPECT_EQ(Event { channel } -> event, RDMA_CM_EVENT_ADDR_RESOLVED);
    must(rdma_resolve_route(id, 2000));
    EXPECT_EQ(Event { channel } -> event, RDMA_CM_EVENT_ROUTE_RESOLVED);
  }
  void connect(const char* host, std::uint16_t port) const {
    find_route(host, port);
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

/// The interface has an address while this lasts.
class Added {
 public:
  explicit Added(std::string prefix) : prefix_{std::move(prefix)} { change("add"); }
  Added(const Added&) = delete;
  ~Added() { change("delete"); }

 private:
  void change(const char* verb) const {
    const std::array<const char*, 7> words{"ip", "address", verb, prefix_.c_str(), "dev", "eth0", nullptr};
    std::array<char*, 1> no_preload{};
    pid_t child = 0;
    int status = 0;
    ASSERT_EQ(posix_spawnp(&child, "ip", nullptr, nullptr, const_cast<char**>(words.data()), no_preload.data()), 0);
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0) << verb << ' ' << prefix_;
  }

  std::string prefix_;
};

class Gids : public testing::Test, public Opened {
 protected:
  /// An empty entry reads as "::".
  std::string gid(int index) const {
    ibv_gid found{};
    must(ibv_query_gid(context, 1, index, &found));
    std::array<char, INET6_ADDRSTRLEN> text{};
    return inet_ntop(AF_INET6, found.raw, text.data(), text.size());
  }

  std::vector<std::uint32_t> indexes_in_use() const {
    std::vector<ibv_gid_entry> entries(32);
    entries.resize(static_cast<std::size_t>(ibv_query_gid_table(context, entries.data(), entries.size(), 0)));
    std::vector<std::uint32_t> indexes(entries.size());
    std::ranges::transform(entries, indexes.begin(), &ibv_gid_entry::gid_index);
    return indexes;
  }
};

TEST_F(Gids, EachChangeRaisesAnEventAndMovesNoOtherEntry) {
  const std::string own = gid(0);
  std::optional<Added> early{"192.0.2.1/32"};
  EXPECT_EQ(await_async_event(), IBV_EVENT_GID_CHANGE);
  const Added late{"2001:db8::1/64"};
  EXPECT_EQ(await_async_event(), IBV_EVENT_GID_CHANGE);
  EXPECT_EQ(gid(2), "::ffff:192.0.2.1");

  early.reset();
  EXPECT_EQ(await_async_event(), IBV_EVENT_GID_CHANGE);
  EXPECT_EQ((std::vector{gid(0), gid(1), gid(2), gid(3), gid(4)}),
            (std::vector<std::string>{own, own, "::", own, "2001:db8::1"}));
  EXPECT_EQ(indexes_in_use(), (std::vector<std::uint32_t>{0, 1, 3, 4}));
  ibv_gid_entry entry{};
  EXPECT_EQ(ibv_query_gid_ex(context, 1, 2, &entry, 0), ENODATA);
  EXPECT_EQ(ibv_query_gid_ex(context, 1, 32, &entry, 0), EINVAL);
  ibv_ah_attr from_empty{};
  from_empty.is_global = from_empty.port_num = 1;
  from_empty.grh.sgid_index = 2;
  EXPECT_EQ(ibv_create_ah(domain, &from_empty), nullptr);
  EXPECT_EQ(errno, ENODATA);

  const Added next{"192.0.2.2/32"};
  EXPECT_EQ(gid(2), "::ffff:192.0.2.2");
  EXPECT_EQ(await_async_event(), IBV_EVENT_GID_CHANGE);
  const Added same{"192.0.2.2/31"};
  EXPECT_EQ(indexes_in_use(), (std::vector<std::uint32_t>{0, 1, 2, 3, 4}));
  EXPECT_FALSE(is_readable(context->async_fd));
}

TEST_F(Gids, AnAddressCanBeUsedFromWhenItIsAddedUntilItIsRemoved) {
  const Id bound;
  const Id routed;
  EXPECT_EQ(bound.bind({"192.0.2.1"}, 0), EADDRNOTAVAIL);
  {
    const Added added{"192.0.2.1/24"};
    EXPECT_EQ(bound.bind({"192.0.2.1"}, 0), 0);
    routed.find_route("192.0.2.1", shared_port);
  }
  EXPECT_EQ(Id{}.bind({"192.0.2.1"}, 0), EADDRNOTAVAIL);
  ASSERT_EQ(bound.resolve(first_address, shared_port, 2000), 0);
  EXPECT_EQ(Event { bound.channel } -> event, RDMA_CM_EVENT_ADDR_ERROR);
  EXPECT_EQ(rdma_connect(routed.id, nullptr), -1);
  EXPECT_EQ(errno, EADDRNOTAVAIL);
}

TEST(Binding, ADisconnectDoesNotOvertakeTheCompletionsOfAProgramThatPolls) {
  using namespace std::chrono_literals;
  const Id listener;
  const Id client;
  ASSERT_EQ(listener.bind({.address = first_address, .listens = true}, shared_port), 0);
  client.find_route(first_address, shared_port);
  add_queue_pair(client.id);
  must(rdma_connect(client.id, nullptr));
  rdma_cm_id* const server = Event { listener.channel } -> id;
  add_queue_pair(server);
  must(post_receive(server->qp, {}));
  must(rdma_accept(server, nullptr));
  ASSERT_EQ(Event { client.channel } -> event, RDMA_CM_EVENT_ESTABLISHED);

  const auto before_poll = std::chrono::steady_clock::now();
  ibv_wc unused{};
  ASSERT_EQ(ibv_poll_cq(server->recv_cq, 1, &unused), 0);
  ASSERT_EQ(perform(client.id->qp, {}), IBV_WC_SUCCESS);
  must(rdma_disconnect(client.id));
  ASSERT_EQ(Event { listener.channel } -> event, RDMA_CM_EVENT_ESTABLISHED);
  ASSERT_EQ(Event { listener.channel } -> event, RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_GE(std::chrono::steady_clock::now() - before_poll, 100ms) << "the receive has still not been polled";
  rdma_destroy_ep(server);
  rdma_destroy_qp(client.id);
}

// The peer was already listening when it was given 192.0.2.2.
TEST(NewAddress, CarriesAConnectionWhichCanBeEndedAfterTheAddressHasGone) {
  const Id id;
  std::optional<Added> added{"192.0.2.1/24"};
  ASSERT_EQ(id.bind({"192.0.2.1"}, 0), 0);
  id.find_route("192.0.2.2", peer_port);
  add_queue_pair(id.id);
  const Buffer buffer{id.id->pd, arena_size};
  must(post_receive(id.id->qp, {buffer.part(0, 8)}));
  const std::uint64_t token = 0x0123'4567'89ab'cdef;
  rdma_conn_param request{&token, sizeof token, 4, 4, 0, 7, 7, 0, 0};
  must(rdma_connect(id.id, &request));
  Offer offer{};
  {
    const Event event{id.channel};
    ASSERT_EQ(event->event, RDMA_CM_EVENT_ESTABLISHED);
    std::memcpy(&offer, event->param.conn.private_data, sizeof offer);
  }
  EXPECT_EQ(await_completion(id.id->recv_cq).status, IBV_WC_SUCCESS);
  EXPECT_EQ(std::memcmp(buffer.bytes.data(), &token, sizeof token), 0);
  EXPECT_EQ(perform(id.id->qp, {IBV_WR_RDMA_READ, {buffer.whole()}, offer.arena, offer.arena_key}), IBV_WC_SUCCESS);
  EXPECT_EQ(buffer.bytes, std::vector(arena_size, arena_fill));

  added.reset();
  ASSERT_EQ(Id{}.bind({"192.0.2.1"}, 0), EADDRNOTAVAIL);
  must(rdma_disconnect(id.id));
  const Event event{id.channel};
  EXPECT_EQ(std::pair(event->event, event->status), std::pair(RDMA_CM_EVENT_DISCONNECTED, 0));
  rdma_destroy_qp(id.id);
}

}  // namespace
}  // namespace weft::test
