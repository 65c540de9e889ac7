#include "app/relay.hpp"

namespace nicsim {

Relay::Relay(Netns& outside, const AppConfig& app, NetDevice& tun)
    : outside_(outside),
      machine_(outside.machine),
      app_(app),
      tun_(tun),
      socket_(machine_, AppConfig{}),
      buffer_(outside.config.kernel.wmem_default),
      thread_(machine_.cpu(app.relay_cpus.front()), 0, app.name + "/relay"),
      random_(outside.random("relay." + app.name)),
      work_(app.relay_work, 0, random_, thread_.cpu().clock()),
      work_per_byte_(app.relay_work_per_byte, 0, random_, thread_.cpu().clock()),
      task_(run(thread_)) {
  if (app.relay_cpus.size() > 1) thread_.allow(app.relay_cpus);
  thread_.wake_at(Time{});
}

Task<> Relay::xmit(Cpu& cpu, Packet* packet) {
  co_await cpu.spend(orphan_skb(cpu, *packet));
  if (ring_.size() >= app_.txqueuelen) {
    co_await cpu.spend(drop_skb(cpu, packet, Place::tun, Counter::tun_tx_dropped));
    co_return;
  }
  machine_.stamp(*packet, Stage::driver_tx);
  packet->cpu = cpu.id();
  ring_.push(packet);
  co_await cpu.spend(socket_.readers.wake_one(cpu));
}

Task<> Relay::run(Thread& thread) {
  co_await thread.first_run();
  for (;;) {
    co_await thread.cpu().spend(Step::syscall);
    while (socket_.ready() == 0 && ring_.empty()) co_await socket_.readers.sleep(thread);
    co_await thread.cpu().spend(Step::epoll);
    if (socket_.ready() > 0) co_await pass_in(thread);
    if (!ring_.empty()) co_await pass_out(thread);
  }
}

Task<> Relay::work_on(Thread& thread, const Packet& packet) {
  co_await work_.run(thread, 1);
  co_await work_per_byte_.run_for_bytes(thread, packet.length - packet.flow->encapsulation);
}

// tun_get_user runs the receive path inside the write.
Task<> Relay::pass_in(Thread& thread) {
  PacketQueue packets;
  const Duration reading = socket_.read(thread.cpu(), 1, packets);
  co_await thread.cpu().spend(reading + thread.cpu().draw(Step::syscall));
  Packet& packet = *packets.front();
  co_await work_on(thread, packet);
  Duration time = thread.cpu().draw(Step::syscall);
  time += thread.cpu().draw(Step::tun) + thread.cpu().time_for(Step::copy, packet.payload);
  co_await thread.cpu().spend(time + alloc_skb(thread.cpu(), packet));
  packet.enter(&tun_);
  packet.queue = 0;
  packet.fragment = false;
  packet.truesize = allocated_truesize(packet.payload);

  Cpu& cpu = thread.cpu();
  cpu.local_bh_disable();
  co_await outside_.stack.process(cpu, packets, Stage::relay);
  co_await cpu.local_bh_enable();
}

Task<> Relay::pass_out(Thread& thread) {
  Packet* packet = ring_.pop();
  Duration time = thread.cpu().draw(Step::syscall);
  time += thread.cpu().draw(Step::tun) + thread.cpu().time_for(Step::copy, packet->payload);
  time += thread.cpu().fetch_from(packet->cpu);
  co_await thread.cpu().spend(time + release_skb(thread.cpu(), *packet));
  co_await work_on(thread, *packet);

  while (buffer_.full()) co_await buffer_.writers.sleep(thread);
  buffer_.charge(*packet, allocated_truesize(packet->payload));
  time = thread.cpu().time_for(Step::copy, packet->payload);
  for (const Step step :
       {Step::syscall, Step::send, Step::udp_tx, Step::netfilter, outside_.local_out}) {
    time += thread.cpu().draw(step);
  }
  co_await thread.cpu().spend(time + alloc_skb(thread.cpu(), *packet));
  machine_.stamp(*packet, Stage::relay);

  Cpu& cpu = thread.cpu();
  NetDevice& nic = *outside_.hop_of(*packet->flow).device;
  packet->queue = nic.pick_tx_queue(cpu.id(), *packet->flow);
  cpu.local_bh_disable();
  co_await nic.queue_xmit(cpu, packet);
  co_await cpu.local_bh_enable();
}

}  // namespace nicsim
