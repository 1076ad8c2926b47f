#pragma once

#include "verbs/cm/route.hpp"

namespace weft::verbs {

/// What the two ends of an rdma_cm connection offer each other, and the queue pair attributes that follow from it.
class CmNegotiation {
 public:
  /// The references must outlive this object.
  CmNegotiation(Device& device, const rdma_cm_id& id, const CmRoute& route);

  void set_ack_timeout(std::uint8_t code) { ack_timeout_ = code; }
  // These two make this end's offer. `given` is null for the defaults.
  const cm::Message& make_request(const rdma_conn_param* given);
  const cm::Message& make_reply(const rdma_conn_param* given);
  /// Takes the peer's offer, which is a request or a reply.
  void take_offer(const cm::Message& offer);
  /// The queue pair that this end's offer named.
  roce::QpNumber offered_queue_pair() const { return sent_.qp; }

  /// Fills in the attributes that take a queue pair to the state that `attributes` names, and returns their mask.
  int attributes_for(ibv_qp_attr& attributes) const;
  /// From now on the library, and not the program, moves this queue pair through its states.
  void adopt(QueuePair& queue_pair);
  /// Null when none was adopted, or the program has destroyed it.
  QueuePair* adopted() const;
  /// Moves the adopted queue pair, if there is one, through INIT and RTR to RTS.
  void make_ready();

 private:
  bool is_reliable() const { return id_.qp_type == IBV_QPT_RC; }
  cm::Message offer(cm::Type type, const rdma_conn_param* given, std::size_t reserved) const;
  void move_queue_pair(std::initializer_list<ibv_qp_state> states);

  Device& device_;
  const rdma_cm_id& id_;
  const CmRoute& route_;
  std::uint32_t own_psn_;          // the first PSN that this end expects
  std::uint8_t ack_timeout_ = 16;  // 268 ms
  roce::QpNumber adopted_ = 0;     // a number, since the program may destroy the queue pair without telling the id
  bool passive_ = false;
  bool has_heard_offer_ = false;
  cm::Message sent_;   // this end's request or reply
  cm::Message heard_;  // the peer's request or reply
};

}  // namespace weft::verbs
