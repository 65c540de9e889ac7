#include "cpu/background.hpp"

#include <cmath>

namespace nicsim {

Background::Background(Machine& machine)
    : machine_(machine), random_(machine.random("background")) {
  for (int id = 0; id < machine.config.cpu.cores; ++id) {
    if (machine.config.cpu.isolates(id)) continue;
    Cpu& cpu = machine.cpu(id);
    workers_.push_back(&cpu.machine() == &machine ? std::make_unique<Kworker>(cpu) : nullptr);
  }
}

// NOLINTNEXTLINE(*-to-static): a Task takes an object first.
Task<> Background::Kworker::run(Thread& self) {
  co_await self.first_run();
  for (;;) {
    co_await self.cpu().spend_exactly(CpuMode::kernel, self.cpu().draw(Step::background));
    co_await self.cpu().sleep();
  }
}

void Background::on_tick() {
  const Duration jiffy = machine_.kernel.jiffy();
  const double chance = to_seconds(jiffy) / to_seconds(machine_.config.cpu.background_every);
  for (const auto& worker : workers_) {
    const double luck = random_.uniform();
    if (luck >= chance || !worker || !worker->thread.asleep()) continue;
    worker->thread.wake_at(machine_.now() + scaled(jiffy, luck / std::min(chance, 1.0)));
  }
}

CpuStall::CpuStall(Cpu& cpu, const StallConfig& config)
    : cpu_(cpu),
      config_(config),
      timer_(cpu.machine().engine, EventClass::signal, this, Timer::Calls<&CpuStall::on_timer>{}) {
  lingers = true;
  timer_.set(Time{config.every});
}

void CpuStall::on_timer() {
  timer_.set(cpu_.machine().now() + config_.every);
  cpu_.raise_irq(*this);
}

Steal::Steal(Cpu& cpu)
    : cpu_(cpu),
      config_(cpu.machine().config.cpu),
      random_(cpu.machine().random("steal." + std::to_string(cpu.id()))),
      timer_(cpu.machine().engine, EventClass::signal, this, Timer::Calls<&Steal::on_timer>{}) {
  lingers = true;
  mode = CpuMode::steal;
  arm(Time{});
}

Duration Steal::exponential(double mean_s) {
  constexpr double kLongest = 86400;
  return from_seconds(std::min(-mean_s * std::log1p(-random_.uniform()), kLongest));
}

void Steal::arm(Time from) {
  const double gap_s = to_seconds(config_.steal_length) * (1 - config_.steal) / config_.steal;
  timer_.set(from + exponential(gap_s));
}

Task<> Steal::linger(Cpu& cpu) {
  const Duration length = exponential(to_seconds(config_.steal_length));
  arm(cpu.now() + length);
  co_await cpu.occupy(CpuMode::steal, length);
}

}  // namespace nicsim
