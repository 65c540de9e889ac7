// The input as a frame of each link layer, as one that the emulator reads, and as a capture file.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "entry.h"
#include "flows.hpp"
#include "nicsim/error.hpp"
#include "run/capture/replay.hpp"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace nicsim;
  using namespace nicsim::capture;
  for (const LinkLayer link : {LinkLayer::ethernet, LinkLayer::cooked_v1, LinkLayer::cooked_v2,
                               LinkLayer::raw_ip, LinkLayer::loopback}) {
    const Tuple tuple = dissect(link, {data, size}, static_cast<int>(size)).tuple;
    if (tuple.with_ports().size() > tuple.bytes.size()) std::abort();
  }
  emulator::FlowTable flows;
  if (flows.number_of({data, size}).value_or(0) != 0) std::abort();

  static const int kFile = memfd_create("capture", 0);
  if (ftruncate(kFile, 0) != 0 || pwrite(kFile, data, size, 0) < 0) std::abort();
  try {
    const std::string path = "/proc/self/fd/" + std::to_string(kFile);
    const Survey survey(path, Direction::in, 0);
    const int mtu = survey.mtus.link_mtu();
    Replay replay(path, survey, mtu);
    Duration last{};
    for (RecordedFrame frame; replay.next(frame); last = frame.at) {
      if (frame.at < last || frame.length < kEthernetHeader) std::abort();
      const int size = frame.fragment > 0 ? frame.ip_headers + frame.fragment
                                          : frame.length - frame.tags - kEthernetHeader;
      if (size > mtu || frame.payload < 0) std::abort();
    }
  } catch (const InputError& error) {
    if (*error.what() == '\0') std::abort();
  }
  return 0;
}
