// rdma_cm, and what comes over the network, against the peer on the host that PEER names.
#include <algorithm>
#include <cstring>

#include "tests/verbs/peer.hpp"

namespace weft::test {
namespace {

class Client {
 public:
  explicit Client(std::uint64_t token, std::uint16_t port = peer_port) {
    rdma_addrinfo* address = nullptr;
    must(rdma_getaddrinfo(made(std::getenv("PEER")), std::to_string(port).c_str(), nullptr, &address));
    must(rdma_create_ep(&id, address, nullptr, nullptr));
    rdma_freeaddrinfo(address);
    add_queue_pair(id);
    buffer = std::make_unique<Buffer>(id->pd, arena_size);
    must(post_receive(id->qp, {buffer->part(0, 8)}));
    rdma_conn_param request{&token, sizeof token, 4, 4, 0, 7, 7, 0, 0};
    error = rdma_connect(id, &request) == 0 ? 0 : errno;
    if (error == 0) std::memcpy(&offer, id->event->param.conn.private_data, sizeof offer);
  }
  Client(const Client&) = delete;
  ~Client() { rdma_destroy_ep(id); }

  std::uint64_t await_token() const {
    EXPECT_EQ(await_completion(id->recv_cq).status, IBV_WC_SUCCESS);
    std::uint64_t token = 0;
    std::memcpy(&token, buffer->bytes.data(), sizeof token);
    return token;
  }

  rdma_cm_id* id = nullptr;
  std::unique_ptr<Buffer> buffer;
  int error = 0;
  Offer offer{};
};

constexpr std::uint64_t any_token = 100;

TEST(Remote, RefusalsGiveTheirReasons) {
  const Client nobody{any_token, peer_port + 1};
  EXPECT_EQ(std::pair(nobody.error, nobody.id->event->status), std::pair(ECONNREFUSED, 8));
  const Client refused{be_refused};
  EXPECT_EQ(std::pair(refused.error, refused.id->event->status), std::pair(ECONNREFUSED, 28));
  EXPECT_STREQ(static_cast<const char*>(refused.id->event->param.conn.private_data), "no");
}

TEST(Remote, APeerIsAskedToWaitForABufferAsLongAsLinuxAsks) {
  const Client client{any_token};
  client.await_token();
  ibv_qp_attr attributes{};
  ibv_qp_init_attr at_creation{};
  must(ibv_query_qp(client.id->qp, &attributes, IBV_QP_MIN_RNR_TIMER, &at_creation));
  EXPECT_EQ(attributes.min_rnr_timer, 0) << "cm_init_qp_rtr_attr() in drivers/infiniband/core/cm.c";
}

TEST(Remote, ABadKeyOrRangeFailsAndTouchesNothing) {
  struct Case {
    ibv_wr_opcode opcode;
    std::int64_t offset;  // in the window
    std::uint32_t length;
    std::uint32_t key_error = 0;
    bool by_read_only_key = false;
    ibv_wc_status expected = IBV_WC_REM_ACCESS_ERR;
  };
  const std::vector<Case> cases{{IBV_WR_RDMA_WRITE, 0, 8, 1},
                                {IBV_WR_RDMA_WRITE, 0, 8, 0x8000'0000},
                                {IBV_WR_RDMA_WRITE, 0, 8, 0, true},
                                {IBV_WR_RDMA_WRITE, -1, 8},
                                {IBV_WR_RDMA_WRITE, window_size - 7, 8},
                                {IBV_WR_RDMA_WRITE, 0, window_size + 1},
                                {IBV_WR_RDMA_WRITE, INT64_MIN, 8},
                                {IBV_WR_RDMA_READ, 0, 8, 1},
                                {IBV_WR_RDMA_READ, 1, window_size},
                                {IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8, 0, true},
                                {IBV_WR_ATOMIC_FETCH_AND_ADD, window_size, 8},
                                {IBV_WR_ATOMIC_FETCH_AND_ADD, 4, 8, 0, false, IBV_WC_REM_INV_REQ_ERR}};
  for (const Case& bad : cases) {
    SCOPED_TRACE(&bad - cases.data());
    const Client client{any_token};
    client.await_token();
    const std::uint32_t key = (bad.by_read_only_key ? client.offer.arena_key : client.offer.window_key) ^ bad.key_error;
    const std::uint64_t address = client.offer.arena + window_size + static_cast<std::uint64_t>(bad.offset);
    EXPECT_EQ(perform(client.id->qp,
                      {bad.opcode, {client.buffer->part(8, bad.length)}, address, key, IBV_SEND_SIGNALED, 0, 0, 1}),
              bad.expected);
    EXPECT_EQ(std::ranges::count(client.buffer->bytes, arena_fill), 0);
    EXPECT_EQ(perform(client.id->qp, {}), IBV_WC_WR_FLUSH_ERR);
  }

  // One good write shows that this look would have seen a bad one.
  const Client client{any_token};
  client.await_token();
  const Offer& offer = client.offer;
  EXPECT_EQ(
      perform(client.id->qp,
              {IBV_WR_RDMA_WRITE, {client.buffer->part(8, 1)}, offer.arena + 2 * window_size - 1, offer.window_key}),
      IBV_WC_SUCCESS);
  EXPECT_EQ(perform(client.id->qp, {IBV_WR_RDMA_READ, {client.buffer->whole()}, offer.arena, offer.arena_key}),
            IBV_WC_SUCCESS);
  EXPECT_EQ(std::ranges::count(client.buffer->bytes, arena_fill), arena_size - 1);
}

/// Each connection ends with sends under way, which a link that reorders brings to the peer after it has gone.
TEST(Reconnects, LeakNothingAndNoOldPacketReachesANewConnection) {
  constexpr std::uint64_t rounds = 10'000;
  std::array<Holdings, 2> settled{};
  std::array<Holdings, 2> latest{};
  std::uint64_t wrong_tokens = 0;
  for (std::uint64_t round = 0; round <= rounds; ++round) {
    const std::uint64_t token = any_token + round;
    const Client client{token};
    ASSERT_EQ(client.error, 0);
    ASSERT_EQ(client.await_token(), token);
    latest = {Holdings::now(), client.offer.holdings};
    wrong_tokens = client.offer.wrong_tokens;
    if (round == rounds / 5) settled = latest;
    for (int sends = 0; sends < 2; ++sends) must(post(client.id->qp, {.local = {client.buffer->part(0, 8)}}));
    must(rdma_disconnect(client.id));
  }
  EXPECT_EQ(wrong_tokens, 0U);
  for (const std::size_t end : {0, 1}) {
    EXPECT_EQ(latest[end].descriptors, settled[end].descriptors);
    // The smallest block, lost each round, would be four times this.
    EXPECT_LT(latest[end].heap_bytes, settled[end].heap_bytes + 64'000);
  }
}

TEST(KilledPeer, EndsInADisconnectAndThenInRetryExceeded) {
  const Client client{be_killed};
  EXPECT_EQ(Event { client.id->channel } -> event, RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(perform(client.id->qp, {}), IBV_WC_RETRY_EXC_ERR);
}

TEST(Finish, EndsThePeer) { EXPECT_EQ(Client{finish}.error, ECONNREFUSED); }

}  // namespace
}  // namespace weft::test
