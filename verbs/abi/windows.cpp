// Memory windows.

#include "verbs/abi/calls.hpp"
#include "verbs/device/queue_pair.hpp"

namespace weft::verbs {
namespace {

ibv_mw* allocate_window(ibv_pd* domain, ibv_mw_type type) {
  return null_on_error(locking(domain->context, [&](Context& own) {
    const auto given = load<unsigned>(&type);
    require(given == IBV_MW_TYPE_1 || given == IBV_MW_TYPE_2);
    return own.windows.make(*static_cast<Domain*>(domain), type, own.device.windows());
  }));
}

int deallocate_window(ibv_mw* window) {
  return destroy(window->context, &Context::windows, *static_cast<Window*>(window));
}

/// Binds a window of type 1, whose key the library chooses.
int bind_window(ibv_qp* qp, ibv_mw* window, ibv_mw_bind* wanted) {
  return error_of(locking(qp->context, [&](Context& own) {
    ibv_send_wr request{};
    request.wr_id = wanted->wr_id;
    request.opcode = IBV_WR_BIND_MW;
    request.send_flags = wanted->send_flags;
    request.bind_mw = {window, ibv_inc_rkey(window->rkey), wanted->bind_info};
    QueuePair::of(qp).sends().post(request);
    window->rkey = request.bind_mw.rkey;
    own.device.transmit();
  }));
}

}  // namespace

void add_window_calls(Context& context) {
  context.context.ops.alloc_mw = allocate_window;
  context.context.ops.dealloc_mw = deallocate_window;
  context.context.ops.bind_mw = bind_window;
}

}  // namespace weft::verbs
