#include "tests/verbs/peer.hpp"

#include <malloc.h>

#include <csignal>
#include <cstring>
#include <filesystem>

namespace weft::test {
namespace {

class Server {
 public:
  Server() {
    must(rdma_create_id(channel_, &listener_, nullptr, RDMA_PS_TCP));
    sockaddr_in any{AF_INET, htons(peer_port), {}, {}};
    must(rdma_bind_addr(listener_, reinterpret_cast<sockaddr*>(&any)));
    must(rdma_listen(listener_, 8));
  }

  void run() {
    while (!finished_) {
      rdma_cm_id* ended = nullptr;
      {
        const Event event{channel_};
        if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) ended = on_request(event);
        if (event->event == RDMA_CM_EVENT_ESTABLISHED) echo(event->id);
        if (event->event == RDMA_CM_EVENT_DISCONNECTED) ended = event->id;
      }
      if (ended != nullptr) end(ended);
    }
  }

 private:
  struct Client {
    std::uint64_t token;
    Buffer inbox;
  };

  /// Returns the id if it has refused it.
  rdma_cm_id* on_request(const Event& event) {
    rdma_cm_id* const id = event->id;
    std::uint64_t token = 0;
    std::memcpy(&token, event->param.conn.private_data, sizeof token);
    if (token == be_refused || token == finish) {
      finished_ = token == finish;
      must(rdma_reject(id, "no", 3));
      return id;
    }
    if (!arena_) {
      arena_ = std::make_unique<Buffer>(id->pd, arena_size, arena_fill, IBV_ACCESS_REMOTE_READ);
      window_ = made(ibv_reg_mr(id->pd, &arena_->bytes[window_size], window_size, every_access));
    }
    auto* const client = new Client{token, {id->pd, 4 * sizeof token}};
    id->context = client;
    add_queue_pair(id);
    for (std::size_t place = 0; place < 4; ++place)
      must(post_receive(id->qp, {client->inbox.part(8 * place, 8)}, place));
    const Offer offer{arena_->address(), arena_->region->rkey, window_->rkey, wrong_tokens_, Holdings::now()};
    rdma_conn_param answer{&offer, sizeof offer, 4, 4, 0, 0, 7, 0, 0};
    must(rdma_accept(id, &answer));
    return nullptr;
  }

  static void echo(rdma_cm_id* id) {
    const Client& client = *static_cast<Client*>(id->context);
    if (client.token == be_killed) raise(SIGKILL);
    const ibv_sge token{reinterpret_cast<std::uintptr_t>(&client.token), sizeof client.token, 0};
    must(post(id->qp, {.local = {token}, .flags = IBV_SEND_INLINE}));
  }

  void end(rdma_cm_id* id) {
    const std::unique_ptr<Client> client{static_cast<Client*>(id->context)};
    for (ibv_wc got{}; client && ibv_poll_cq(id->recv_cq, 1, &got) == 1;) {
      const bool is_right = std::memcmp(&client->inbox.bytes[8 * got.wr_id], &client->token, 8) == 0;
      wrong_tokens_ += got.status == IBV_WC_SUCCESS && !is_right ? 1 : 0;
    }
    rdma_destroy_ep(id);
  }

  rdma_event_channel* channel_ = made(rdma_create_event_channel());
  rdma_cm_id* listener_ = nullptr;
  std::unique_ptr<Buffer> arena_;
  ibv_mr* window_ = nullptr;
  std::uint64_t wrong_tokens_ = 0;
  bool finished_ = false;
};

}  // namespace

Holdings Holdings::now() {
  const std::filesystem::directory_iterator open{"/proc/self/fd"};
  return {static_cast<std::uint64_t>(std::distance(begin(open), end(open))), mallinfo2().uordblks};
}

Event::Event(rdma_event_channel* channel) {
  await_readable(channel->fd);
  must(rdma_get_cm_event(channel, &taken));
}

void add_queue_pair(rdma_cm_id* id) {
  ibv_qp_init_attr wanted{nullptr, nullptr, nullptr, nullptr, {8, 8, 1, 1, 8}, IBV_QPT_RC, 0};
  must(rdma_create_qp(id, nullptr, &wanted));
}

}  // namespace weft::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (argc < 2 || std::string_view{argv[1]} != "--serve") return RUN_ALL_TESTS();
  weft::test::Server{}.run();
  return 0;
}
