// The device, its port and its asynchronous events.

#include <cstdio>

#include "verbs/abi/calls.hpp"
#include "verbs/device/queue_pair.hpp"
#include "verbs/hub/identity.hpp"

#undef ibv_query_port

namespace weft::verbs {
namespace {

/// The vendor id is locally administered, so no manufacturer has it.
constexpr std::uint32_t vendor_id = 0x02'7766;

ibv_device_attr describe(const Device& device) {
  ibv_device_attr attributes{};
  std::snprintf(attributes.fw_ver, sizeof attributes.fw_ver, "%s", WEFT_VERSION);
  attributes.node_guid = attributes.sys_image_guid = htobe64(guid_for(device.settings().mac));
  attributes.max_mr_size = UINT64_MAX;
  attributes.page_size_cap = ~std::uint64_t{0xfff};
  attributes.vendor_id = vendor_id;
  attributes.vendor_part_id = 1;
  attributes.device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
                                IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SRQ_RESIZE |
                                IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  attributes.max_qp = max_queue_pairs;
  attributes.max_qp_wr = attributes.max_srq_wr = max_requests;
  attributes.max_sge = attributes.max_sge_rd = attributes.max_srq_sge = max_extents;
  attributes.max_cq = attributes.max_mr = attributes.max_pd = attributes.max_ah = attributes.max_srq = max_objects;
  attributes.max_mw = max_objects;
  attributes.max_cqe = max_completions;
  attributes.max_qp_rd_atom = attributes.max_qp_init_rd_atom = max_reads;
  attributes.max_res_rd_atom = max_reads * max_queue_pairs;
  attributes.atomic_cap = IBV_ATOMIC_HCA;
  attributes.max_pkeys = 1;
  attributes.local_ca_ack_delay = 12;
  attributes.phys_port_cnt = 1;
  return attributes;
}

int query_port(ibv_context* context, std::uint8_t number, ibv_port_attr* result, std::size_t size) {
  return error_of(locking(context, [&](Context& own) {
    require(number == the_port);
    constexpr std::uint8_t disabled = 3;
    constexpr std::uint8_t link_up = 5;
    ibv_port_attr port{};
    port.state = own.device.is_up() ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
    port.phys_state = own.device.is_up() ? link_up : disabled;
    port.max_mtu = IBV_MTU_4096;
    port.active_mtu = mtu_code_for(own.device.settings().reliability.mtu);
    port.gid_tbl_len = max_gids;
    port.port_cap_flags = port_capabilities;
    port.max_msg_sz = roce::longest_message;
    port.pkey_tbl_len = 1;
    port.max_vl_num = 1;
    port.link_layer = IBV_LINK_LAYER_ETHERNET;
    port.flags = IBV_QPF_GRH_REQUIRED;
    const SpeedCode& code = speed_code_for(own.device.settings().speed);
    port.active_width = code.width;
    port.active_speed = code.speed;
    std::memset(result, 0, size);
    std::memcpy(result, &port, std::min(size, sizeof port));
  }));
}

int query_device_ex(ibv_context* context, const ibv_query_device_ex_input* /*input*/, ibv_device_attr_ex* result,
                    std::size_t size) {
  ibv_device_attr_ex attributes{};
  attributes.orig_attr = describe(Context::of(context).device);
  attributes.device_cap_flags_ex = attributes.orig_attr.device_cap_flags;
  attributes.completion_timestamp_mask = UINT64_MAX;
  attributes.hca_core_clock = 1'000'000;  // kHz: timestamps are the link's nanoseconds
  attributes.phys_port_cnt_ex = 1;
  std::memset(result, 0, size);
  std::memcpy(result, &attributes, std::min(size, sizeof attributes));
  return 0;
}

int query_clock(ibv_context* context, ibv_values_ex* values) {
  return error_of(locking(context, [&](Context& own) {
    require((values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK) == 0);
    values->raw_clock = {0, own.device.now().time_since_epoch().count()};
  }));
}

std::optional<ibv_gid_entry> gid_entry(const Addresses& addresses, std::uint32_t port, std::uint32_t index) {
  require(port == the_port && index < max_gids);
  const std::optional<IpAddress>& address = addresses.table()[index];
  if (!address) return {};
  return ibv_gid_entry{std::bit_cast<ibv_gid>(gid_of(*address)), index, the_port, IBV_GID_TYPE_ROCE_V2,
                       addresses.settings().interface};
}

std::pair<ibv_context*, Eventful*> subject_of(const ibv_async_event& event) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR: return {event.element.cq->context, &CompletionQueue::of(event.element.cq)};
    case IBV_EVENT_SRQ_LIMIT_REACHED: return {event.element.srq->context, static_cast<SharedQueue*>(event.element.srq)};
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return {event.element.qp->context, &QueuePair::of(event.element.qp)};
    default: return {};
  }
}

}  // namespace

Context& open_context(Device& device) {
  Context& context = device.open();
  context.query_port = query_port;
  context.query_device_ex = query_device_ex;
  context.query_rt_values = query_clock;
  add_completion_calls(context);
  add_queue_calls(context);
  add_window_calls(context);
  return context;
}

}  // namespace weft::verbs

using namespace weft::verbs;

// NOLINTBEGIN(readability-identifier-naming): rdma-core's names
extern "C" {

ibv_device** ibv_get_device_list(int* num_devices) {
  auto** const list = static_cast<ibv_device**>(std::calloc(2, sizeof(ibv_device*)));
  if (list == nullptr) return nullptr;
  list[0] = Device::of_process();
  if (num_devices != nullptr) *num_devices = list[0] != nullptr ? 1 : 0;
  return list;
}

void ibv_free_device_list(ibv_device** list) { std::free(static_cast<void*>(list)); }
const char* ibv_get_device_name(ibv_device* device) { return device->name; }
/// The kernel does not know the device. With an index, UCX would ask it about another card, or log that it cannot.
int ibv_get_device_index(ibv_device* /*device*/) { return -1; }
__be64 ibv_get_device_guid(ibv_device* device) { return describe(*static_cast<Device*>(device)).node_guid; }

/// A child process may name its parent's device, and gets its own.
ibv_context* ibv_open_device(ibv_device* /*device*/) {
  return null_on_error([] {
    Device* const device = Device::of_process();
    require(device != nullptr, ENODEV);
    const Device::Lock lock{*device};
    return &open_context(*device).context;
  });
}

int ibv_close_device(ibv_context* context) {
  if (Context::of(context).device.is_inherited()) return 0;
  return minus_one_on_error(locking(context, [](Context& own) { own.device.close(own); }));
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  *device_attr = describe(Context::of(context).device);
  return 0;
}

int ibv_query_port(ibv_context* context, std::uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  return query_port(context, port_num, reinterpret_cast<ibv_port_attr*>(port_attr), offsetof(ibv_port_attr, flags));
}

int ibv_query_gid(ibv_context* context, std::uint8_t port_num, int index, ibv_gid* gid) {
  return minus_one_on_error([&] {
    *gid = gid_entry(addresses_of(context), port_num, static_cast<std::uint32_t>(index)).value_or(ibv_gid_entry{}).gid;
  });
}

int _ibv_query_gid_ex(ibv_context* context, std::uint32_t port_num, std::uint32_t gid_index, ibv_gid_entry* entry,
                      std::uint32_t flags, std::size_t entry_size) {
  return error_of([&] {
    require(flags == 0 && entry_size >= sizeof *entry);
    const std::optional<ibv_gid_entry> found = gid_entry(addresses_of(context), port_num, gid_index);
    require(found.has_value(), ENODATA);
    *entry = *found;
  });
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t max_entries, std::uint32_t flags,
                             std::size_t entry_size) {
  std::size_t count = 0;
  const int error = error_of([&] {
    require(flags == 0 && entry_size >= sizeof *entries && max_entries > 0);
    const Addresses addresses = addresses_of(context);
    for (std::uint32_t index = 0; index < max_gids; ++index) {
      const std::optional<ibv_gid_entry> found = gid_entry(addresses, the_port, index);
      if (!found) continue;
      require(count < max_entries);
      weft::store(reinterpret_cast<char*>(entries) + count++ * entry_size, *found);
    }
  });
  return error != 0 ? -error : static_cast<ssize_t>(count);
}

/// This call is private to rdma-core, whose own tools use it. 1 is RoCE v2, and an empty entry has 0.
int ibv_query_gid_type(ibv_context* context, std::uint8_t port_num, unsigned index, int* type) {
  return minus_one_on_error([&] { *type = gid_entry(addresses_of(context), port_num, index) ? 1 : 0; });
}

int ibv_query_pkey(ibv_context* /*context*/, std::uint8_t port_num, int index, __be16* pkey) {
  *pkey = weft::roce::default_partition;
  return minus_one_on_error([&] { require(port_num == the_port && index == 0); });
}

int ibv_get_pkey_index(ibv_context* /*context*/, std::uint8_t port_num, __be16 pkey) {
  return minus_one_on_error([&] { require(port_num == the_port && pkey == weft::roce::default_partition, ENOENT); });
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  Context& own = Context::of(context);
  return await_event(own.device, own.events, [&](const AsyncEvent& taken) {
    *event = taken.event;
    if (taken.about != nullptr) ++taken.about->unacknowledged;
  });
}

void ibv_ack_async_event(ibv_async_event* event) {
  const std::pair<ibv_context*, Eventful*> subject = subject_of(*event);
  if (subject.first == nullptr) return;
  error_of(locking(subject.first, [&](Context& own) { own.device.acknowledge(*subject.second, 1); }));
}

// Nothing is pinned, so a fork needs no care.
int ibv_fork_init() { return 0; }
ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }
}
// NOLINTEND(readability-identifier-naming)
