// What io_uring makes of reads and writes (io_uring/net.c, Linux 6.12). The socket does the same
// work as for a call. Each request pays for its two ring entries, and a batch shares one call.
// Omits bundles, registered files, and a send that waits for room while others go on.
#pragma once

#include "kernel/socket.hpp"

namespace nicsim {

inline Duration call_time(Cpu& cpu, const AppConfig& app) {
  const Duration call = cpu.draw(Step::syscall);
  return app.io == Io::io_uring ? call + cpu.draw(Step::uring_enter) : call;
}

/// What so many sends pay to enter the kernel.
inline Duration submit_time(Cpu& cpu, const AppConfig& app, int sends) {
  if (app.io == Io::syscall) [[likely]]
    return cpu.draw(Step::syscall);
  // A zero-copy send has a second request, for its notification (io_alloc_notif).
  const int requests = app.msg_zerocopy ? 2 * sends : sends;
  const Duration time =
      cpu.time_for(Step::uring_sqe, sends) + cpu.time_for(Step::uring_cqe, requests);
  return app.io == Io::io_uring ? time + call_time(cpu, app) : time;
}

/// Up to `most` receives, without the call.
Duration receive_by_uring(Cpu& cpu, const AppConfig& app, Socket& socket, int most,
                          PacketQueue& out);

/// With app.exact_reads: the further reads of these packets, beyond the one that is paid for.
Duration further_reads(Cpu& cpu, const AppConfig& app, const PacketQueue& packets,
                       int reads_a_call);

}  // namespace nicsim
