-- Ultra Ethernet Transport 1.0 over UDP, and weft's edge transport inside it.
--   tshark -X lua_script:uet.lua -r capture.pcap      or copy it to Wireshark's personal plugins folder
-- Field names are UET's, as `weft decode --json` gives them: uet.psn, uet.sack_bitmap, uet.ses.message_id.

local uet = Proto("uet", "Ultra Ethernet Transport")

local pds_names = {
  [1] = "encrypted", [2] = "RUD request", [3] = "ROD request", [4] = "RUDI request", [5] = "RUDI response",
  [6] = "UUD request", [7] = "ACK", [8] = "ACK_CC", [9] = "ACK_CCX", [10] = "NACK", [11] = "control", [12] = "NACK_CCX",
  [13] = "RUD request with CC state", [14] = "ROD request with CC state",
}
local pds_sizes = { nil, 12, 12, 8, 8, 4, 12, 32, 40, 16, 16, 32, 16, 16 }
local ses_sizes = { 20, 32, 44, 12, 20, 12 }
local control_names = {
  [0] = "no-op", "ACK request", "clear", "clear request", "close", "close request", "probe", "credit", "credit request",
  "negotiation",
}
local request_names = {
  [0] = "no-op", [1] = "write", [2] = "read", [5] = "send", [7] = "datagram", [9] = "tagged send", [0x0f] = "abort",
  [0x30] = "tunnel frame (weft)", [0x31] = "tunnel hello (weft)", [0x32] = "tunnel welcome (weft)",
}
local meanings = {
  type = pds_names,
  ctl_type = control_names,
  next_hdr = {
    [0] = "none", "small request", "medium request", "request", "response", "response with data",
    "small response with data",
  },
  req = { [0] = "nothing", "clear", "close" },
  cc_type = { [0] = "NSCC", "credit" },
  nack_code = {
    "trimmed", "trimmed at the last hop", "ACK trimmed", "no PDC free", "no CCC free", "no bitmap free",
    "no buffer free", "no response slot free", "no message state free", "no resource", "beyond the window",
    [0x0d] = "out of order", [0x0e] = "unknown PDC", [0x0f] = "wrong PDC", [0x10] = "closing",
    [0x11] = "closing in error", [0x12] = "never arrived", [0x15] = "invalid SYN", [0x16] = "wrong mode",
  },
  ["ses.return_code"] = {
    [0] = "null", "OK", [5] = "no match", [6] = "unsupported operation", [7] = "unsupported size",
    [0x17] = "not permitted", [0x1c] = "bad key", [0x1d] = "bad address", [0x1f] = "undeliverable", [0x22] = "too long",
  },
}

local fields = {}
local function declare(make, names)
  for name in names:gmatch("%S+") do fields[name] = make("uet." .. name, name:match("[^.]+$"), name) end
end
declare(function(filter, label, name) return ProtoField.uint32(filter, label, base.DEC, meanings[name]) end, [[
  type next_hdr ctl_type retx ar syn m p nt req is_rod psn cack_psn nack_psn pkt_id spdcid dpdcid use_rsv_pdc psn_offset
  ccc_id credit_target cc_type cc_flags mpr service_time rc rcv_cwnd_pend rcvd_bytes credit ooo_count nack_code
  vendor_code probe_opaque payload entropy payload_bytes
  ses.opcode ses.list ses.ver ses.dc ses.ie ses.rel ses.hd ses.eom ses.som ses.message_id ses.ri_generation ses.job_id
  ses.pid_on_fep ses.resource_index ses.initiator ses.payload_length ses.message_offset ses.request_length
  ses.return_code ses.modified_length ses.read_request_message_id]])
declare(function(filter, label) return ProtoField.int32(filter, label) end,
  "clear_psn_offset ack_psn_offset sack_psn_offset")
declare(function(filter, label) return ProtoField.uint64(filter, label, base.HEX) end,
  "sack_bitmap ses.buffer_offset ses.match_bits ses.header_data")
declare(function(filter, label) return ProtoField.bool(filter, label) end, "trimmed crc_ok")
uet.fields = fields

local malformed = ProtoExpert.new("uet.malformed", "Malformed UET", expert.group.MALFORMED, expert.severity.ERROR)
local bad_crc = ProtoExpert.new("uet.bad_crc", "Wrong CRC", expert.group.CHECKSUM, expert.severity.ERROR)
uet.experts = { malformed, bad_crc }
uet.prefs.crc = Pref.bool("CRC trailer", true, "Whether this fabric ends each packet with a CRC-32C, as weft does")

--- Returns a function that adds the fields in "name offset:width ..." to a tree, and the table of their values.
local function reader(bytes, start, tree, prefix)
  local values = {}
  return function(layout)
    for name, offset, width in layout:gmatch("(%S+) (%d+):(%d+)") do
      offset, width = tonumber(offset), tonumber(width)
      local range = bytes(start + math.floor(offset / 8), math.ceil((offset % 8 + width) / 8))
      if width == 64 then
        values[name] = range:uint64()
      elseif name:match("._psn_offset$") then
        values[name] = range:int()
      else
        values[name] = range:bitfield(offset % 8, width)
      end
      tree:add(fields[prefix .. name], range, values[name])
    end
  end, values
end

local function read_pds(bytes, tree, type)
  local read, pds = reader(bytes, 0, tree, "")
  local function connection()
    read("retx 11:1 ar 12:1 syn 13:1 psn 32:32 spdcid 64:16")
    read(pds.syn == 1 and "use_rsv_pdc 80:1 psn_offset 84:12" or "dpdcid 80:16")
  end
  read(type == 11 and "type 0:5 ctl_type 5:4" or "type 0:5 next_hdr 5:4")
  if type == 2 or type == 3 or type == 13 or type == 14 then
    connection()
    read("clear_psn_offset 16:16" .. (type > 3 and " ccc_id 96:8 credit_target 104:24" or ""))
  elseif type == 11 then
    connection()
    read("is_rod 10:1 probe_opaque 16:16 payload 96:32")
  elseif type == 4 or type == 5 then
    read("m 10:1 retx 11:1 pkt_id 32:32")
  elseif type == 10 or type == 12 then
    read("m 10:1 retx 11:1 nt 12:1 nack_code 16:8 vendor_code 24:8 nack_psn 32:32")
    read("spdcid 64:16 dpdcid 80:16 payload 96:32")
    pds.psn = pds.nack_psn
    tree:add(fields.psn, pds.psn):set_generated()
  elseif type ~= 6 then
    read("m 10:1 retx 11:1 p 12:1 req 13:2 ack_psn_offset 16:16 cack_psn 32:32 spdcid 64:16 dpdcid 80:16")
    pds.psn = (pds.cack_psn + (pds.p == 1 and 0 or pds.ack_psn_offset)) % 2 ^ 32
    tree:add(fields.psn, pds.psn):set_generated()
    if type > 7 then read("cc_type 96:4 cc_flags 100:4 mpr 104:8 sack_psn_offset 112:16 sack_bitmap 128:64") end
    if type == 8 then
      read(pds.cc_type == 1 and "credit 192:24" or "service_time 192:16 rc 208:1 rcv_cwnd_pend 209:7 rcvd_bytes 216:24")
      read("ooo_count 240:16")
    end
  end
  return pds
end

local function read_ses(bytes, start, tree, next_hdr)
  local read, ses = reader(bytes, start, tree, "ses.")
  if next_hdr > 3 then
    read("list 0:2 opcode 2:6 ver 8:2 return_code 10:6")
    if next_hdr == 4 then read("message_id 16:16 ri_generation 32:8 job_id 40:24 modified_length 64:32") end
    if next_hdr == 5 then
      read("message_id 16:16 job_id 40:24 read_request_message_id 64:16 payload_length 82:14")
      read("modified_length 96:32 message_offset 128:32")
    end
    return ses
  end
  read("opcode 2:6 ver 8:2 dc 10:1 ie 11:1 rel 12:1 hd 13:1 eom 14:1 som 15:1")
  read(next_hdr == 3 and "message_id 16:16" or "request_length 18:14")
  read("ri_generation 32:8 job_id 40:24 pid_on_fep 68:12 resource_index 84:12 buffer_offset 96:64")
  if next_hdr > 1 then read("initiator 160:32 match_bits 192:64") end
  if next_hdr == 3 then
    read(ses.som == 1 and "header_data 256:64" or "payload_length 274:14 message_offset 288:32")
    read("request_length 320:32")
  end
  return ses
end

local crc_table = {}
for byte = 0, 255 do
  local crc = byte
  for _ = 1, 8 do crc = bit.bxor(bit.rshift(crc, 1), bit.band(crc, 1) == 1 and 0x82f63b78 or 0) end
  crc_table[byte] = crc
end

local function crc32c(text)
  local crc = bit.bnot(0)
  for i = 1, #text do crc = bit.bxor(bit.rshift(crc, 8), crc_table[bit.band(bit.bxor(crc, text:byte(i)), 0xff)]) end
  return bit.bnot(crc) % 2 ^ 32
end

local function extractor(...)
  local wanted = {}
  for i, name in ipairs({ ... }) do wanted[i] = Field.new(name) end
  -- Of the innermost header so far, which is the one that this packet is in.
  return function()
    local last
    for _, field in ipairs(wanted) do
      for _, found in ipairs({ field() }) do
        if not last or found.offset > last.offset then last = found end
      end
    end
    return last
  end
end
local dscp = extractor("ip.dsfield.dscp", "ipv6.tclass.dscp")
local source = extractor("ip.src", "ipv6.src")
local udp_length = extractor("udp.length")

--- The CRC runs from the IP source address, with the UDP checksum taken as zero.
local function check_crc(bytes, tree)
  local first, length = source(), udp_length()
  local before = first.source(first.offset, length.offset + 2 - first.offset):raw()
  local trailer = bytes(bytes:len() - 4, 4)
  local intact = crc32c(before .. "\0\0" .. bytes:raw(0, bytes:len() - 4)) == trailer:uint()
  local item = tree:add(fields.crc_ok, trailer, intact)
  if not intact then item:add_proto_expert_info(bad_crc) end
end

local ethernet = Dissector.get("eth_withoutfcs")

function uet.dissector(bytes, info, root)
  info.cols.protocol = "UET"
  local tree = root:add(uet, bytes())
  local type = bytes:len() > 0 and bytes(0, 1):bitfield(0, 5)
  local size = pds_sizes[type]
  if not size or bytes:len() < size then return tree:add_proto_expert_info(malformed) and nil end
  local pds = read_pds(bytes, tree, type)
  local trimmed = dscp().value == 16 or dscp().value == 18
  tree:add(fields.entropy, info.src_port):set_generated()
  tree:add(fields.trimmed, trimmed):set_generated()
  info.cols.info = (control_names[pds.ctl_type] or pds_names[type]) .. (trimmed and ", trimmed" or "")
    .. (pds.psn and string.format(" psn=%.0f", pds.psn) or "") .. (pds.retx == 1 and " retx" or "")
    .. (pds.nack_code and " " .. (meanings.nack_code[pds.nack_code] or "") or "")
  if trimmed then return end

  local ses_size, trailer = ses_sizes[pds.next_hdr] or 0, uet.prefs.crc and 4 or 0
  local payload = bytes:reported_len() - size - ses_size - trailer
  if payload < 0 or (pds.next_hdr or 0) > 6 then return tree:add_proto_expert_info(malformed) and nil end
  if bytes:len() < size + ses_size then return end
  local ses = ses_size > 0 and read_ses(bytes, size, tree:add(bytes(size, ses_size), "SES"), pds.next_hdr)
  tree:add(fields.payload_bytes, payload):set_generated()
  if uet.prefs.crc and bytes:len() == bytes:reported_len() then check_crc(bytes, tree) end
  if ses and pds.next_hdr <= 3 then info.cols.info:append(" " .. (request_names[ses.opcode] or "")) end
  -- Lua cannot tell a dissector that a snap length cut its bytes, so a cut frame would read as malformed.
  if pds.next_hdr == 1 and ses.opcode == 0x30 and payload > 0 and payload <= bytes:len() - size - ses_size then
    ethernet:call(bytes(size + ses_size, payload):tvb(), info, root)
  end
end

DissectorTable.get("udp.port"):add(4793, uet)
