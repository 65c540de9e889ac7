// The order of timers, and coroutines.
#include "base/engine.hpp"

#include <catch2/catch.hpp>
#include <deque>
#include <stdexcept>
#include <string>

#include "base/random.hpp"
#include "base/task.hpp"

namespace nicsim::test {
namespace {

/// Writes its name in a log when it fires.
struct Bell {
  Bell(Engine& engine, EventClass event_class, char name, std::string& log)
      : name(name), log(log), timer(engine, event_class, this, Timer::Calls<&Bell::ring>{}) {}
  void ring() { log += name; }

  char name;
  std::string& log;
  Timer timer;
};

struct Program {
  Task<int> one(FramePool& /*frames*/, bool waits) {
    if (waits) co_await Pause{&resume_point};
    if (fails) throw std::runtime_error("failed");
    co_return 1;
  }

  Task<> count(FramePool& frames, int times, bool waits) {
    for (int i = 0; i < times; ++i) {
      const int step = co_await one(frames, waits);
      total += step;
    }
  }

  std::coroutine_handle<> resume_point;
  int total = 0;
  bool fails = false;
};

}  // namespace

TEST_CASE("Ties go by class and then by age, whatever the order of setting", "[engine]") {
  std::string order = "abcd";
  do {
    Engine engine(Mode::fast);
    std::string log;
    std::deque<Bell> bells;
    bells.emplace_back(engine, EventClass::cpu, 'c', log);
    bells.emplace_back(engine, EventClass::hardware, 'b', log);
    bells.emplace_back(engine, EventClass::cpu, 'd', log);
    bells.emplace_back(engine, EventClass::arrival, 'a', log);
    for (const char name : order) std::ranges::find(bells, name, &Bell::name)->timer.set(Time{1us});
    engine.run_until(Time{1us});
    CHECK(log == "abcd");
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("Timers fire in order of time, however they are moved and cancelled", "[engine]") {
  Engine engine(Mode::fast);
  std::string log;
  std::deque<Bell> bells;
  for (char name = 'a'; name <= 'z'; ++name) bells.emplace_back(engine, EventClass::cpu, name, log);
  Random random(1, "moves");
  for (int move = 0; move < 1000; ++move) {
    bells[random.below(bells.size())].timer.set(Time{1ns * random.below(1000)});
  }
  for (Bell& bell : bells) bell.timer.set(Time{1us * ('z' - bell.name + 1)});
  for (const char vowel : std::string("aeiou")) bells[vowel - 'a'].timer.cancel();

  CHECK(engine.next_deadline() == Time{1us});
  engine.run_until(Time{3us});
  CHECK(log == "zyx");
  engine.run_until(Time{1ms});
  CHECK(log == "zyxwvtsrqpnmlkjhgfdcb");
  CHECK(engine.now() == Time{1ms});
  CHECK(engine.next_deadline() == kNever);
  CHECK_THROWS_AS(bells[0].timer.set(Time{1us}), std::logic_error);
}

TEST_CASE("A task may await millions of others without growing the stack", "[engine]") {
  constexpr int kTimes = 2'000'000;
  FramePool frames;
  Program program;
  const bool waits = GENERATE(false, true);
  const Task<> task = program.count(frames, kTimes, waits);
  int resumptions = 0;
  for (; !task.await_ready(); ++resumptions) program.resume_point.resume();
  CHECK(program.total == kTimes);
  CHECK(resumptions == (waits ? kTimes : 0));
}

TEST_CASE("An exception stops a task's callers, and reaches whoever resumed it", "[engine]") {
  FramePool frames;
  Program program;
  const Task<> task = program.count(frames, 3, true);
  program.resume_point.resume();
  CHECK_NOTHROW(frames.rethrow_failure());

  program.fails = true;
  program.resume_point.resume();
  CHECK_THROWS_WITH(frames.rethrow_failure(), "failed");
  CHECK(program.total == 1);
  CHECK_FALSE(task.await_ready());
}

}  // namespace nicsim::test
