#pragma once

#include "transport/uet/headers.hpp"

// Where each field lies, and its name in UET. Reading, writing and `weft decode` all walk this one description, by
// `field(name, place, value)`. A reader fills in each value before the next is looked at.
namespace weft::uet {

/// Bit 0 is the top bit of the header's first byte.
template <unsigned Offset, unsigned Width>
struct Bits {};

inline constexpr Bits<0, 5> pds_type_bits;
inline constexpr Bits<5, 4> next_header_bits;

void each_connection_field(auto& pds, auto field) {
  field("psn", Bits<32, 32>{}, pds.psn);
  field("spdcid", Bits<64, 16>{}, pds.source);
  if (pds.syn) {
    field("use_rsv_pdc", Bits<80, 1>{}, pds.reserved_pool);
    field("psn_offset", Bits<84, 12>{}, pds.psn_offset);
  } else {
    field("dpdcid", Bits<80, 16>{}, pds.destination);
  }
}

void each_request_flag(auto& pds, auto field) {
  field("retx", Bits<11, 1>{}, pds.resent);
  field("ar", Bits<12, 1>{}, pds.ack_request);
  field("syn", Bits<13, 1>{}, pds.syn);
}

void each_ack_field(auto& pds, auto field) {
  field("m", Bits<10, 1>{}, pds.marked);
  field("retx", Bits<11, 1>{}, pds.resent);
  field("p", Bits<12, 1>{}, pds.probe);
  field("req", Bits<13, 2>{}, pds.request);
  field("ack_psn_offset", Bits<16, 16>{}, pds.offset);
  field("cack_psn", Bits<32, 32>{}, pds.psn);
  field("spdcid", Bits<64, 16>{}, pds.source);
  field("dpdcid", Bits<80, 16>{}, pds.destination);
  if (pds.type == PdsType::ack) return;
  field("cc_type", Bits<96, 4>{}, pds.cc_type);
  field("cc_flags", Bits<100, 4>{}, pds.cc_flags);
  field("mpr", Bits<104, 8>{}, pds.window_steps);
  field("sack_psn_offset", Bits<112, 16>{}, pds.sack_offset);
  field("sack_bitmap", Bits<128, 64>{}, pds.sack);
  if (pds.type == PdsType::ack_ccx) return;
  if (pds.cc_type == CcType::credit) {
    field("credit", Bits<192, 24>{}, pds.credit);
  } else {
    field("service_time", Bits<192, 16>{}, pds.service_time);
    field("rc", Bits<208, 1>{}, pds.restore_window);
    field("rcv_cwnd_pend", Bits<209, 7>{}, pds.back_pressure);
    field("rcvd_bytes", Bits<216, 24>{}, pds.received);
  }
  field("ooo_count", Bits<240, 16>{}, pds.out_of_order);
}

void each_nack_field(auto& pds, auto field) {
  field("m", Bits<10, 1>{}, pds.marked);
  field("retx", Bits<11, 1>{}, pds.resent);
  field("nt", Bits<12, 1>{}, pds.for_rudi);
  field("nack_code", Bits<16, 8>{}, pds.nack_code);
  field("vendor_code", Bits<24, 8>{}, pds.vendor_code);
  field("nack_psn", Bits<32, 32>{}, pds.psn);
  field("spdcid", Bits<64, 16>{}, pds.source);
  field("dpdcid", Bits<80, 16>{}, pds.destination);
  field("payload", Bits<96, 32>{}, pds.payload);
}

void each_pds_field(auto& pds, auto field) {
  field("type", pds_type_bits, pds.type);
  if (pds.type == PdsType::control) {
    field("ctl_type", Bits<5, 4>{}, pds.control);
    field("is_rod", Bits<10, 1>{}, pds.is_rod);
    each_request_flag(pds, field);
    field("probe_opaque", Bits<16, 16>{}, pds.probe_opaque);
    each_connection_field(pds, field);
    field("payload", Bits<96, 32>{}, pds.payload);
    return;
  }
  field("next_hdr", next_header_bits, pds.next);
  if (pds.is_request()) {
    each_request_flag(pds, field);
    field("clear_psn_offset", Bits<16, 16>{}, pds.offset);
    each_connection_field(pds, field);
    if (!pds.asks_for_credit()) return;
    field("ccc_id", Bits<96, 8>{}, pds.ccc_id);
    field("credit_target", Bits<104, 24>{}, pds.credit);
  } else if (pds.is_ack()) {
    each_ack_field(pds, field);
  } else if (pds.is_nack()) {
    each_nack_field(pds, field);
  } else if (pds.type == PdsType::rudi_request || pds.type == PdsType::rudi_response) {
    field("m", Bits<10, 1>{}, pds.marked);
    field("retx", Bits<11, 1>{}, pds.resent);
    field("pkt_id", Bits<32, 32>{}, pds.psn);
  }
}

void each_ses_request_field(NextHeader next, auto& ses, auto field) {
  field("opcode", Bits<2, 6>{}, ses.opcode);
  field("ver", Bits<8, 2>{}, ses.version);
  field("dc", Bits<10, 1>{}, ses.delivery_complete);
  field("ie", Bits<11, 1>{}, ses.initiator_error);
  field("rel", Bits<12, 1>{}, ses.relative);
  field("hd", Bits<13, 1>{}, ses.has_header_data);
  field("eom", Bits<14, 1>{}, ses.last);
  field("som", Bits<15, 1>{}, ses.first);
  if (next == NextHeader::request) {
    field("message_id", Bits<16, 16>{}, ses.message_id);
  } else {
    field("request_length", Bits<18, 14>{}, ses.length);
  }
  field("ri_generation", Bits<32, 8>{}, ses.generation);
  field("job_id", Bits<40, 24>{}, ses.job);
  field("pid_on_fep", Bits<68, 12>{}, ses.process);
  field("resource_index", Bits<84, 12>{}, ses.resource);
  field("buffer_offset", Bits<96, 64>{}, ses.buffer_offset);
  if (next == NextHeader::small_request) return;
  field("initiator", Bits<160, 32>{}, ses.initiator);
  field("match_bits", Bits<192, 64>{}, ses.match_bits);
  if (next == NextHeader::medium_request) return;
  if (ses.first) {
    field("header_data", Bits<256, 64>{}, ses.header_data);
  } else {
    field("payload_length", Bits<274, 14>{}, ses.payload_length);
    field("message_offset", Bits<288, 32>{}, ses.message_offset);
  }
  field("request_length", Bits<320, 32>{}, ses.length);
}

void each_ses_field(NextHeader next, auto& ses, auto field) {
  if (size_of(next) == 0) return;
  if (is_request(next)) return each_ses_request_field(next, ses, field);
  field("list", Bits<0, 2>{}, ses.list);
  field("opcode", Bits<2, 6>{}, ses.kind);
  field("ver", Bits<8, 2>{}, ses.version);
  field("return_code", Bits<10, 6>{}, ses.code);
  if (next == NextHeader::small_data_response) return;
  field("message_id", Bits<16, 16>{}, ses.message_id);
  if (next == NextHeader::response) field("ri_generation", Bits<32, 8>{}, ses.generation);
  field("job_id", Bits<40, 24>{}, ses.job);
  if (next == NextHeader::response) return field("modified_length", Bits<64, 32>{}, ses.length);
  field("read_request_message_id", Bits<64, 16>{}, ses.read_message_id);
  field("payload_length", Bits<82, 14>{}, ses.payload_length);
  field("modified_length", Bits<96, 32>{}, ses.length);
  field("message_offset", Bits<128, 32>{}, ses.message_offset);
}

}  // namespace weft::uet
