portable_units += {
  'roce': ['transport/cm/handshake.cpp', 'transport/cm/message.cpp', 'transport/roce/datagram.cpp',
    'transport/roce/frame.cpp', 'transport/roce/icrc.cpp', 'transport/roce/opcode.cpp', 'transport/roce/requester.cpp',
    'transport/roce/responder.cpp', 'transport/roce/scatter.cpp', 'transport/roce/work.cpp'],
  'nic': ['transport/dcqcn/parameters.cpp', 'transport/dcqcn/reaction_point.cpp', 'transport/hpcc/scheme.cpp',
    'transport/nic/nic.cpp', 'transport/nic/queue_pair.cpp', 'transport/reduction/member.cpp',
    'transport/reduction/segment.cpp', 'transport/schemes.cpp', 'transport/congestion_places.cpp',
    'transport/control_pool.cpp', 'transport/scheme_settings.cpp'],
  'uet': ['transport/uet/congestion_context.cpp', 'transport/uet/connection.cpp', 'transport/uet/endpoint.cpp',
    'transport/uet/connection_table.cpp', 'transport/uet/credit_exchange.cpp', 'transport/uet/dispatcher.cpp',
    'transport/uet/scheduler.cpp', 'transport/uet/frame.cpp', 'transport/uet/ses_target.cpp', 'transport/uet/names.cpp',
    'transport/uet/nscc.cpp', 'transport/uet/ses_initiator.cpp', 'transport/uet/paths.cpp', 'transport/uet/receiver.cpp',
    'transport/uet/scheme.cpp', 'transport/uet/sender.cpp', 'transport/uet/loss_recovery.cpp'],
}
