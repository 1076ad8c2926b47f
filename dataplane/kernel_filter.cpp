#include "dataplane/kernel_filter.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <libmnl/libmnl.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <net/if.h>

#include <array>
#include <limits>
#include <mutex>
#include <random>

#include "base/text.hpp"
#include "os/descriptor.hpp"

namespace weft {
namespace {

/// The socket priority by which the filter knows weft's frames. A veth clears a priority, where a firewall mark would
/// go on to steer routing. Its low bits are zero, so a qdisc treats it as it does the default.
constexpr std::uint32_t own_priority = 0x7765'0000;

/// Changes to one nftables table, which the kernel makes all or none of.
class TableTransaction {
 public:
  explicit TableTransaction(const std::string& table) : table_{table} { begin(NFNL_MSG_BATCH_BEGIN, 0); }
  TableTransaction(const TableTransaction&) = delete;
  TableTransaction& operator=(const TableTransaction&) = delete;

  void add_table() {
    begin_change(NFT_MSG_NEWTABLE, NFTA_TABLE_NAME);
    put(NFTA_TABLE_FLAGS, NFT_TABLE_F_OWNER);
  }

  void delete_table() { begin_change(NFT_MSG_DELTABLE, NFTA_TABLE_NAME); }

  /// Adds a chain that drops what no rule accepts. It comes before every other chain of the hook.
  void add_dropping_chain(const char* name, nf_dev_hooks hook, const std::string& interface) {
    begin_change(NFT_MSG_NEWCHAIN, NFTA_CHAIN_TABLE);
    mnl_attr_put_strz(message_, NFTA_CHAIN_NAME, name);
    mnl_attr_put_strz(message_, NFTA_CHAIN_TYPE, "filter");
    put(NFTA_CHAIN_POLICY, NF_DROP);
    nest(NFTA_CHAIN_HOOK, [&] {
      put(NFTA_HOOK_HOOKNUM, hook);
      put(NFTA_HOOK_PRIORITY, static_cast<std::uint32_t>(std::numeric_limits<std::int32_t>::min()));
      mnl_attr_put_strz(message_, NFTA_HOOK_DEV, interface.c_str());
    });
  }

  void accept_priority(const char* chain, std::uint32_t priority) {
    begin_change(NFT_MSG_NEWRULE, NFTA_RULE_TABLE);
    mnl_attr_put_strz(message_, NFTA_RULE_CHAIN, chain);
    nest(NFTA_RULE_EXPRESSIONS, [&] {
      put_expression("meta", [&] {
        put(NFTA_META_KEY, NFT_META_PRIORITY);
        put(NFTA_META_DREG, NFT_REG_1);
      });
      put_expression("cmp", [&] {
        put(NFTA_CMP_SREG, NFT_REG_1);
        put(NFTA_CMP_OP, NFT_CMP_EQ);
        nest(NFTA_CMP_DATA, [&] { mnl_attr_put_u32(message_, NFTA_DATA_VALUE, priority); });
      });
      put_expression("immediate", [&] {
        put(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
        nest(NFTA_IMMEDIATE_DATA, [&] { nest(NFTA_DATA_VERDICT, [&] { put(NFTA_VERDICT_CODE, NF_ACCEPT); }); });
      });
    });
  }

  /// Sends the changes. Returns an errno, or 0.
  int commit() {
    begin(NFNL_MSG_BATCH_END, 0);
    // The tables last as long as this socket. One serves all, since closing each would wait for the kernel's readers.
    static const int owner = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER);
    static std::mutex one_at_a_time;
    if (owner < 0) return EOPNOTSUPP;
    const std::scoped_lock lock{one_at_a_time};
    if (send(owner, bytes_.data(), size_ + message_->nlmsg_len, 0) < 0) return errno;
    // The kernel has run the transaction by now, and has answered only the changes that failed.
    int first_error = 0;
    for (ssize_t size = 0; (size = recv(owner, bytes_.data(), bytes_.size(), 0)) > 0;) {
      const int result = mnl_cb_run(bytes_.data(), static_cast<std::size_t>(size), 0, 0, nullptr, nullptr);
      if (result == MNL_CB_ERROR && first_error == 0) first_error = errno;
    }
    return first_error;
  }

 private:
  void begin(std::uint16_t type, std::uint16_t flags) {
    if (message_ != nullptr) size_ += message_->nlmsg_len;
    message_ = mnl_nlmsg_put_header(&bytes_[size_]);
    message_->nlmsg_type = type;
    message_->nlmsg_flags = NLM_F_REQUEST | flags;
    *static_cast<nfgenmsg*>(mnl_nlmsg_put_extra_header(message_, sizeof(nfgenmsg))) = {NFPROTO_NETDEV, NFNETLINK_V0,
                                                                                       htons(NFNL_SUBSYS_NFTABLES)};
  }

  void begin_change(nf_tables_msg_types change, std::uint16_t table_attribute) {
    begin(NFNL_SUBSYS_NFTABLES << 8 | change, change == NFT_MSG_DELTABLE ? 0 : NLM_F_CREATE);
    mnl_attr_put_strz(message_, table_attribute, table_.c_str());
  }

  void put(std::uint16_t attribute, std::uint32_t value) { mnl_attr_put_u32(message_, attribute, htonl(value)); }

  void nest(std::uint16_t attribute, auto put_contents) {
    nlattr* const start = mnl_attr_nest_start(message_, attribute);
    put_contents();
    mnl_attr_nest_end(message_, start);
  }

  void put_expression(const char* name, auto put_operands) {
    nest(NFTA_LIST_ELEM, [&] {
      mnl_attr_put_strz(message_, NFTA_EXPR_NAME, name);
      nest(NFTA_EXPR_DATA, put_operands);
    });
  }

  const std::string& table_;
  alignas(nlmsghdr) std::array<char, 2048> bytes_{};
  std::size_t size_ = 0;  // the size of the messages before the one being built
  nlmsghdr* message_ = nullptr;
};

}  // namespace

KernelFilter::KernelFilter(int interface_index) {
  // A chain that names an interface by one of its alternative names filters nothing, and is not refused.
  std::array<char, IF_NAMESIZE> name{};
  if (if_indextoname(static_cast<unsigned>(interface_index), name.data()) == nullptr)
    throw InputError{"the interface went away as it was being opened"};
  const std::string interface = name.data();
  table_ = fmt::format("weft-{}-{:08x}", interface, std::random_device{}());
  TableTransaction transaction{table_};
  transaction.add_table();
  transaction.add_dropping_chain("ingress", NF_NETDEV_INGRESS, interface);
  transaction.add_dropping_chain("egress", NF_NETDEV_EGRESS, interface);
  transaction.accept_priority("egress", own_priority);
  const int error = transaction.commit();
  if (error == 0) return;
  const std::string cause = error == EPERM
                                ? "needs CAP_NET_ADMIN; use sudo, or a namespace of your own (unshare -rn)"
                                : "failed (" + std::generic_category().message(error) +
                                      "); it needs Linux 5.16 or later, with nf_tables and its netdev family";
  throw InputError{"keeping the kernel off " + quote(interface) + " " + cause +
                   ". To let the kernel hear and answer the port's hosts, attach it as " +
                   quote("af_packet:" + interface + ",shared")};
}

KernelFilter::~KernelFilter() {
  TableTransaction transaction{table_};
  transaction.delete_table();
  transaction.commit();
}

void KernelFilter::exempt(int packet_socket) {
  // This needs a capability. A process that lacks it can make no filter either, and is told so by the constructor.
  setsockopt(packet_socket, SOL_SOCKET, SO_PRIORITY, &own_priority, sizeof own_priority);
}

}  // namespace weft
