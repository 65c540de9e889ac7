#include "app/work.hpp"

namespace nicsim {

void Work::follow(const Cpu& cpu) {
  if (cpu.clock().hz != clock_.hz) [[unlikely]]
    price_ = {cost_, clock_ = cpu.clock()};
}

Duration Work::draw(Cpu& cpu, int messages) {
  follow(cpu);
  if (cv_ == 0 && price_.bins.empty()) return price_.mean * messages;
  Duration time{};
  for (int i = 0; i < messages; ++i) {
    const double factor = cv_ == 0 ? 1 : lognormal_factor(random_, cv_);
    time += scaled(cpu.draw(price_), factor);
  }
  return time;
}

Task<> Work::spend(Thread& thread, Duration left) {
  while (left > 0s) {
    Cpu& cpu = thread.cpu();
    const Duration slice = std::min(left, std::max(cpu.clock_holds_until() - cpu.now(), {1ns}));
    cpu.spending.work += slice;
    co_await cpu.spend_exactly(CpuMode::user, slice);
    if (slice == left) co_return;
    const double before = price_.mean_ps;
    follow(thread.cpu());
    left = scaled(left - slice, price_.mean_ps / before);
  }
}

}  // namespace nicsim
