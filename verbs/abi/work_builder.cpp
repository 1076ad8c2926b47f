// The ibv_wr_* calls, which build requests piece by piece and post all of them or none.

#include "verbs/abi/calls.hpp"
#include "verbs/device/queue_pair.hpp"

namespace weft::verbs {
namespace {

using Batch = QueuePair::Batch;

/// The first error is kept for ibv_wr_complete().
void attempt(ibv_qp_ex* qp, auto step) {
  Batch& batch = QueuePair::of(qp).batch();
  if (batch.error == 0) batch.error = error_of([&] { step(batch); });
}

/// Calls `change(Batch::Draft&)` on the latest request.
void amend(ibv_qp_ex* qp, auto change) {
  attempt(qp, [&](Batch& batch) {
    require(!batch.drafts.empty());
    change(batch.drafts.back());
  });
}

void begin(ibv_qp_ex* qp, ibv_wr_opcode opcode, __be32 immediate = 0, const decltype(ibv_send_wr::wr)& target = {}) {
  attempt(qp, [&](Batch& batch) {
    ibv_send_wr& request = batch.drafts.emplace_back().request;
    request.wr_id = qp->wr_id;
    request.send_flags = qp->wr_flags & ~IBV_SEND_INLINE;
    request.opcode = opcode;
    request.imm_data = immediate;
    request.wr = target;
  });
}

void set_extents(ibv_qp_ex* qp, std::size_t count, const ibv_sge* extents) {
  amend(qp, [&](Batch::Draft& draft) {
    require(count <= max_extents);
    draft.extents.assign(extents, extents + count);
  });
}

void set_inline(ibv_qp_ex* qp, std::size_t count, const ibv_data_buf* pieces) {
  amend(qp, [&](Batch::Draft& draft) {
    std::vector<std::uint8_t>& data = draft.inline_data;
    for (const ibv_data_buf& piece : std::span{pieces, count}) {
      require(piece.length <= max_inline - data.size());
      const auto* const start = static_cast<const std::uint8_t*>(piece.addr);
      data.insert(data.end(), start, start + piece.length);
    }
    draft.extents = {{reinterpret_cast<std::uintptr_t>(data.data()), static_cast<std::uint32_t>(data.size()), 0}};
    draft.request.send_flags |= IBV_SEND_INLINE;
  });
}

void abort_batch(ibv_qp_ex* qp) {
  Batch& batch = QueuePair::of(qp).batch();
  batch.drafts.clear();
  batch.error = 0;
  batch.mutex.unlock();
}

int complete_batch(ibv_qp_ex* extended) {
  QueuePair& qp = QueuePair::of(extended);
  attempt(extended, [&](Batch& batch) {
    locking(qp.qp_base.context, [&](Context& own) {
      for (std::uint32_t before = 0; Batch::Draft & draft : batch.drafts) {
        draft.request.sg_list = draft.extents.data();
        draft.request.num_sge = static_cast<int>(draft.extents.size());
        require_type_2(draft.request);
        qp.sends().check(draft.request, before++);
      }
      for (const Batch::Draft& draft : batch.drafts) qp.sends().post(draft.request);
      own.device.transmit();
    })();
  });
  const int error = qp.batch().error;
  abort_batch(extended);
  return error;
}

}  // namespace

void add_builder_calls(ibv_qp_ex& qp) {
  using Key = std::uint32_t;
  using Word = std::uint64_t;
  qp.wr_start = [](ibv_qp_ex* own) { QueuePair::of(own).batch().mutex.lock(); };
  qp.wr_complete = complete_batch;
  qp.wr_abort = abort_batch;

  qp.wr_send = [](ibv_qp_ex* own) { begin(own, IBV_WR_SEND); };
  qp.wr_send_imm = [](ibv_qp_ex* own, __be32 immediate) { begin(own, IBV_WR_SEND_WITH_IMM, immediate); };
  qp.wr_rdma_read = [](ibv_qp_ex* own, Key key, Word address) {
    begin(own, IBV_WR_RDMA_READ, 0, {.rdma = {address, key}});
  };
  qp.wr_rdma_write = [](ibv_qp_ex* own, Key key, Word address) {
    begin(own, IBV_WR_RDMA_WRITE, 0, {.rdma = {address, key}});
  };
  qp.wr_rdma_write_imm = [](ibv_qp_ex* own, Key key, Word address, __be32 immediate) {
    begin(own, IBV_WR_RDMA_WRITE_WITH_IMM, immediate, {.rdma = {address, key}});
  };
  qp.wr_atomic_cmp_swp = [](ibv_qp_ex* own, Key key, Word address, Word compare, Word swap) {
    begin(own, IBV_WR_ATOMIC_CMP_AND_SWP, 0, {.atomic = {address, compare, swap, key}});
  };
  qp.wr_atomic_fetch_add = [](ibv_qp_ex* own, Key key, Word address, Word add) {
    begin(own, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, {.atomic = {address, add, 0, key}});
  };

  // A request keeps the key to invalidate where it would have its immediate.
  qp.wr_send_inv = [](ibv_qp_ex* own, Key key) { begin(own, IBV_WR_SEND_WITH_INV, key); };
  qp.wr_local_inv = [](ibv_qp_ex* own, Key key) { begin(own, IBV_WR_LOCAL_INV, key); };
  qp.wr_bind_mw = [](ibv_qp_ex* own, ibv_mw* window, Key key, const ibv_mw_bind_info* binding) {
    begin(own, IBV_WR_BIND_MW);
    amend(own, [&](Batch::Draft& draft) { draft.request.bind_mw = {window, key, *binding}; });
  };

  qp.wr_set_ud_addr = [](ibv_qp_ex* own, ibv_ah* address, roce::QpNumber number, Key key) {
    amend(own, [&](Batch::Draft& draft) { draft.request.wr.ud = {address, number, key}; });
  };
  qp.wr_set_sge_list = set_extents;
  qp.wr_set_sge = [](ibv_qp_ex* own, Key key, Word address, std::uint32_t length) {
    const ibv_sge extent{address, length, key};
    set_extents(own, 1, &extent);
  };
  qp.wr_set_inline_data_list = set_inline;
  qp.wr_set_inline_data = [](ibv_qp_ex* own, void* start, std::size_t length) {
    const ibv_data_buf piece{start, length};
    set_inline(own, 1, &piece);
  };

  // ibv_create_qp_ex() refused these, but a program may call them all the same.
  constexpr auto unsupported = [](ibv_qp_ex* own, auto... /*arguments*/) {
    attempt(own, [](Batch& /*batch*/) { refuse(EOPNOTSUPP); });
  };
  qp.wr_send_tso = unsupported;
  qp.wr_set_xrc_srqn = unsupported;
  qp.wr_atomic_write = unsupported;
  [](auto& newer, auto refusal) {
    if constexpr (requires { newer.wr_flush; }) newer.wr_flush = refusal;  // not in rdma-core 44
  }(qp, unsupported);
}

}  // namespace weft::verbs
