#pragma once

#include <gtest/gtest.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

// What the tests of the verbs library share. They see it only as any program does.
namespace weft::test {

inline constexpr int every_access =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

/// These throw, with errno's text.
void must(int status);
template <typename Object>
Object* made(Object* object) {
  must(object == nullptr ? -1 : 0);
  return object;
}

/// Waits for the descriptor, and throws if that takes unreasonably long.
void await_readable(int fd);
bool is_readable(int fd);
ibv_wc await_completion(ibv_cq* queue);

/// Registered memory, filled with one byte.
struct Buffer {
  Buffer(ibv_pd* domain, std::size_t size, std::uint8_t fill = 0, int access = every_access);
  Buffer(const Buffer&) = delete;
  ~Buffer() { ibv_dereg_mr(region); }

  std::uint64_t address(std::size_t offset = 0) const {
    return reinterpret_cast<std::uintptr_t>(bytes.data()) + offset;
  }
  ibv_sge part(std::size_t offset, std::uint32_t length) const { return {address(offset), length, region->lkey}; }
  ibv_sge whole() const { return part(0, static_cast<std::uint32_t>(bytes.size())); }

  std::vector<std::uint8_t> bytes;
  ibv_mr* region;
};

struct Work {
  ibv_wr_opcode opcode = IBV_WR_SEND;
  std::vector<ibv_sge> local{};
  std::uint64_t remote_address = 0;
  std::uint32_t remote_key = 0;
  unsigned flags = IBV_SEND_SIGNALED;
  std::uint64_t id = 0;
  std::uint32_t immediate = 0;
  std::uint64_t compare_or_add = 0;
  std::uint64_t swap = 0;
};

// These return what the verb does.
int post(ibv_qp* qp, Work work);
int post_receive(ibv_qp* qp, std::vector<ibv_sge> local, std::uint64_t id = 0);
int move_to(ibv_qp* qp, ibv_qp_state state);
ibv_qp_state state_of(ibv_qp* qp);
/// Posts, and gives the completion's status.
ibv_wc_status perform(ibv_qp* qp, Work work);

/// The device, with a domain. Closing it destroys the rest.
struct Opened {
  struct Wishes {
    ibv_srq* shared = nullptr;
    ibv_comp_channel* channel = nullptr;
    int completions = 64;
    std::uint32_t sends = 16;
    int access = every_access;
    std::uint8_t timeout = 18;
    std::uint8_t retries = 7;
  };

  Opened();
  Opened(const Opened&) = delete;
  ~Opened() { ibv_close_device(context); }

  /// Reliable, with a completion queue of its own, and in the state RESET.
  ibv_qp* make_queue_pair(const Wishes& wishes) const;
  /// Takes it from RESET to RTS, towards a queue pair of this host.
  void connect(ibv_qp* qp, std::uint32_t peer, const Wishes& wishes) const;
  /// Both ends of a connection. The wishes are the second's.
  std::pair<ibv_qp*, ibv_qp*> make_connection(const Wishes& wishes) const;
  ibv_event_type await_async_event() const;

  ibv_context* context;
  ibv_pd* domain;
};

}  // namespace weft::test
