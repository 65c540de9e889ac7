#include "socket/uring.hpp"

namespace nicsim {
namespace {

Duration entries_time(Cpu& cpu, const AppConfig& app, int receives) {
  if (app.io == Io::syscall) return 0s;
  return cpu.time_for(Step::uring_sqe, app.multishot ? 0 : receives) +
         cpu.time_for(Step::uring_cqe, receives);
}

}  // namespace

Duration receive_by_uring(Cpu& cpu, const AppConfig& app, Socket& socket, int most,
                          PacketQueue& out) {
  // A stream must be read in order, so it has one request at a time.
  if (app.is_tcp() && !app.multishot) most = std::min(most, socket.ready());
  Duration time{};
  int receives = 0;
  for (; receives < most && socket.ready() > 0; ++receives) {
    PacketQueue packets;
    time += socket.read(cpu, 1, packets);
    if (app.exact_reads) time += further_reads(cpu, app, packets, most);
    out.splice(packets);
  }
  return time + entries_time(cpu, app, receives);
}

Duration further_reads(Cpu& cpu, const AppConfig& app, const PacketQueue& packets,
                       int reads_a_call) {
  int messages = 0;
  for (const Packet* each = packets.front(); each != nullptr && each->tcp; each = each->next) {
    messages += each->message_count();
  }
  const int reads = std::max(messages - 1, 0);
  const Duration time = cpu.time_for(Step::recv, reads) + entries_time(cpu, app, reads);
  if (app.io == Io::io_uring_sqpoll) return time;
  const double calls = static_cast<double>(reads) / reads_a_call;
  const Duration entering = app.io == Io::io_uring ? cpu.draw(Step::uring_enter, calls) : 0s;
  return time + entering + cpu.draw(Step::syscall, calls);
}

}  // namespace nicsim
