#include "lab/model/ideal/flow_frames.hpp"

#include "transport/uet/frame.hpp"

namespace weft::lab {
namespace {

double on_wire(Family family, roce::Opcode opcode, std::int64_t payload) {
  return static_cast<double>(wire_size(roce::frame_size(family, opcode, static_cast<std::size_t>(payload))).count);
}

double on_wire(Family family, uet::PdsType type, uet::NextHeader next, std::int64_t payload) {
  const uet::Outgoing packet{.pds = {.type = type, .next = next}, .payload_size = static_cast<std::uint32_t>(payload)};
  return static_cast<double>(wire_size(packet.frame_size(family)).count);
}

/// Cuts a message into frames with at most `mtu` bytes of it. `size_of(payload, is_first, is_last)` is a frame's size.
FlowFrames cut_into_frames(std::int64_t size, std::int64_t mtu, auto size_of) {
  if (size <= mtu) {
    const double alone = size_of(size, true, true);
    return {alone, alone, alone};
  }
  const std::int64_t before_last = (size - 1) / mtu;
  const double first = size_of(mtu, true, false);
  const double last = size_of(size - before_last * mtu, false, true);
  return {first + static_cast<double>(before_last - 1) * size_of(mtu, false, false) + last, first, last,
          static_cast<double>(before_last + 1)};
}

FlowFrames frames_of_uet_message(Family family, roce::Operation operation, std::int64_t size, std::int64_t mtu) {
  const uet::NextHeader next =
      operation == roce::Operation::read ? uet::NextHeader::data_response : uet::NextHeader::request;
  return cut_into_frames(size, mtu, [&](std::int64_t payload, bool /*is_first*/, bool /*is_last*/) {
    return on_wire(family, uet::PdsType::rud, next, payload);
  });
}

FlowFrames frames_of_roce_message(Family family, roce::Operation operation, std::int64_t size, std::int64_t mtu) {
  using enum roce::Opcode;
  const std::array opcodes =
      operation == roce::Operation::write ? std::array{write_middle, write_first, write_last, write_only}
      : operation == roce::Operation::send
          ? std::array{send_middle, send_first, send_last, send_only}
          : std::array{read_response_middle, read_response_first, read_response_last, read_response_only};
  return cut_into_frames(size, mtu, [&](std::int64_t payload, bool is_first, bool is_last) {
    return on_wire(family, opcodes[(is_first ? 1 : 0) + (is_last ? 2 : 0)], payload);
  });
}

FlowFrames frames_of_reduction(const Lab& lab, const Flow& flow, Bytes size) {
  const auto size_of = [&](std::int64_t payload, bool /*is_first*/, bool /*is_last*/) {
    return static_cast<double>(
        wire_size(reduction::frame_size(lab.addressing.family(), static_cast<std::size_t>(payload))).count);
  };
  return cut_into_frames(size.count, lab.trees[*flow.tree].segment_size, size_of);
}

}  // namespace

FlowFrames frames_in_one_run(const Lab& lab, const Flow& flow, Bytes size) {
  if (flow.tree) return frames_of_reduction(lab, flow, size);
  const auto message = [&](std::int64_t length) {
    return (lab.transport == Transport::uet ? frames_of_uet_message : frames_of_roce_message)(
        lab.addressing.family(), flow.operation, length, lab.mtu_of(flow));
  };
  if (size <= flow.message) return message(size.count);
  const std::int64_t before_last = (size.count - 1) / flow.message.count;
  const FlowFrames full = message(flow.message.count);
  const FlowFrames rest = message(size.count - before_last * flow.message.count);
  return {static_cast<double>(before_last) * full.total + rest.total,
          full.first,
          rest.last,
          static_cast<double>(before_last) * full.count + rest.count,
          std::min(full.least, rest.least),
          static_cast<double>(before_last) * full.short_ones + (rest.last < full.first ? rest.last : 0)};
}

/// Several messages have no fewer frames than one, but the first and last may be of any size.
FlowFrames frames_of(const Lab& lab, const Flow& flow, Bytes size) {
  const FlowFrames frames = frames_in_one_run(lab, flow, size);
  const auto shortest = static_cast<double>(wire_size(min_frame_size).count);
  return flow.transfers > 1 ? FlowFrames{frames.total, shortest, shortest, frames.count} : frames;
}

double control_size(const Lab& lab, bool is_read) {
  const Family family = lab.addressing.family();
  if (lab.transport != Transport::uet)
    return on_wire(family, is_read ? roce::Opcode::read_request : roce::Opcode::acknowledge, 0);
  return is_read ? on_wire(family, uet::PdsType::rud, uet::NextHeader::request, 0)
                 : on_wire(family, uet::PdsType::ack_cc, uet::NextHeader::none, 0);
}

double tunnel_size(const Lab& lab, const Flow& flow) {
  if (!lab.tenant_of[flow.from.host]) return 0;
  const bool over_uet = lab.vteps.at(lab.topology.leaf_of(flow.from)) && lab.vteps.at(lab.topology.leaf_of(flow.to));
  return static_cast<double>(vxlan_overhead(lab.addressing.family()) + (over_uet ? Overlay::beyond_vxlan : 0));
}

}  // namespace weft::lab
