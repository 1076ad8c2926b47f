// Calls that weft0 does not have. Left out, they would reach the real libraries with structures that are not theirs.
// None reads its arguments, so each is another name for one of three ways to fail.

#include <cerrno>

extern "C" {

static int as_errno() { return errno = EOPNOTSUPP; }

static int as_minus_one() {
  errno = EOPNOTSUPP;
  return -1;
}

static void* as_null() {
  errno = EOPNOTSUPP;
  return nullptr;
}

// NOLINTBEGIN(readability-identifier-naming): rdma-core's names

// Multicast and rsockets.
[[gnu::alias("as_errno")]] int ibv_attach_mcast(), ibv_detach_mcast();
[[gnu::alias("as_minus_one")]] int rdma_join_multicast(), rdma_join_multicast_ex(), rdma_leave_multicast(), rsocket();

// Enhanced connection establishment.
[[gnu::alias("as_errno")]] int ibv_set_ece(), ibv_query_ece();
[[gnu::alias("as_minus_one")]] int rdma_set_local_ece(), rdma_get_remote_ece(), rdma_reject_ece();

// dma-buf and DMA handles.
[[gnu::alias("as_null")]] void *ibv_reg_dmabuf_mr(), *ibv_alloc_dmah();
[[gnu::alias("as_errno")]] int ibv_dealloc_dmah();
[[gnu::alias("as_minus_one")]] int ibv_dm_export_dmabuf_fd(), ibv_export_buf_dmabuf_fd();

// Another process's objects.
[[gnu::alias("as_null")]] void *ibv_import_device(), *ibv_import_pd(), *ibv_import_mr(), *ibv_import_dm();
[[gnu::alias("as_errno")]] int ibv_unimport_pd(), ibv_unimport_mr(), ibv_unimport_dm();

// Completion counters.
[[gnu::alias("as_null")]] void* ibv_create_comp_cntr();
[[gnu::alias("as_errno")]] int _ibv_query_comp_cntr_caps(), ibv_destroy_comp_cntr(), ibv_set_comp_cntr(),
    ibv_set_err_comp_cntr(), ibv_inc_comp_cntr(), ibv_inc_err_comp_cntr(), ibv_read_comp_cntr(),
    ibv_read_err_comp_cntr(), ibv_qp_attach_comp_cntr();

// Look-ups through a subnet administrator, and events of the program's own.
[[gnu::alias("as_minus_one")]] int rdma_resolve_addrinfo(), rdma_query_addrinfo(), rdma_write_cm_event();

// NOLINTEND(readability-identifier-naming)
}
