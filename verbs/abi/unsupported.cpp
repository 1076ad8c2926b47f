// Calls that weft0 does not have. Left out, they would reach the real libraries with structures that are not theirs.

#include <rdma/rdma_cma.h>

#include <cerrno>
#include <cstdint>

namespace {

int as_errno() { return errno = EOPNOTSUPP; }

int as_minus_one() {
  errno = EOPNOTSUPP;
  return -1;
}

std::nullptr_t as_null() {
  errno = EOPNOTSUPP;
  return nullptr;
}

}  // namespace

extern "C" {

int ibv_attach_mcast(ibv_qp*, const ibv_gid*, std::uint16_t) { return as_errno(); }
int ibv_detach_mcast(ibv_qp*, const ibv_gid*, std::uint16_t) { return as_errno(); }
int rdma_join_multicast(rdma_cm_id*, sockaddr*, void*) { return as_minus_one(); }
int rdma_join_multicast_ex(rdma_cm_id*, rdma_cm_join_mc_attr_ex*, void*) { return as_minus_one(); }
int rdma_leave_multicast(rdma_cm_id*, sockaddr*) { return as_minus_one(); }

int rsocket(int, int, int) { return as_minus_one(); }

int ibv_set_ece(ibv_qp*, ibv_ece*) { return as_errno(); }
int ibv_query_ece(ibv_qp*, ibv_ece*) { return as_errno(); }
int rdma_set_local_ece(rdma_cm_id*, ibv_ece*) { return as_minus_one(); }
int rdma_get_remote_ece(rdma_cm_id*, ibv_ece*) { return as_minus_one(); }
int rdma_reject_ece(rdma_cm_id*, const void*, std::uint8_t) { return as_minus_one(); }

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd*, std::uint64_t, std::size_t, std::uint64_t, int, int) { return as_null(); }

ibv_context* ibv_import_device(int) { return as_null(); }
ibv_pd* ibv_import_pd(ibv_context*, std::uint32_t) { return as_null(); }
ibv_mr* ibv_import_mr(ibv_pd*, std::uint32_t) { return as_null(); }
ibv_dm* ibv_import_dm(ibv_context*, std::uint32_t) { return as_null(); }
void ibv_unimport_pd(ibv_pd*) { as_errno(); }
void ibv_unimport_mr(ibv_mr*) { as_errno(); }
void ibv_unimport_dm(ibv_dm*) { as_errno(); }
}
