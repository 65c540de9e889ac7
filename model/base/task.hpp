// Coroutines for simulated software.
//
// A Task starts at once, and one that ends without waiting returns like a plain call. Only one that
// did wait resumes its caller, and each wait unwinds to the engine, so the stack stays as shallow
// as the nesting even where the compiler makes no tail calls.
//
// Keep `?:` out of a co_await expression: GCC 12 may evaluate both of its arms.
#pragma once

#include <array>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <type_traits>
#include <utility>
#include <vector>

namespace nicsim {

/// Most awaits do not wait, and an attribute cannot reach the branch that co_await makes.
[[gnu::always_inline]] inline bool likely(bool condition) {
  return __builtin_expect(static_cast<long>(condition), 1) != 0;
}

/// Recycles coroutine frames. Every Task is a member function that takes one first.
class FramePool {
 public:
  [[gnu::always_inline]] void* allocate(std::size_t size) {
    Header*& head = free_.at(size / kStep);
    if (head == nullptr) return grow(size, head) + 1;
    return std::exchange(head, head->next) + 1;
  }

  static void release(void* frame) {
    Header* header = static_cast<Header*>(frame) - 1;
    header->next = std::exchange(*header->list, header);
  }

  /// A Task that throws never resumes its caller. Whoever resumed it finds the exception here.
  void fail(std::exception_ptr failure) { failure_ = std::move(failure); }
  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static constexpr std::size_t kStep = 64;

  struct alignas(std::max_align_t) Header {
    Header** list;
    Header* next;
  };

  [[gnu::cold, gnu::noinline]] Header* grow(std::size_t size, Header*& list) {
    auto& block = blocks_.emplace_back(1 + (((size / kStep) + 1) * kStep / sizeof(Header)));
    block[0].list = &list;
    return block.data();
  }

  std::array<Header*, 64> free_{};
  std::vector<std::vector<Header>> blocks_;
  std::exception_ptr failure_;
};

namespace detail {

/// Stands for a coroutine's other arguments. A template would do, but GCC 12 then takes the
/// promise's operator new and operator delete for a mismatched pair.
struct Ignored {
  Ignored() = default;
  template <class T>
  Ignored(const T& /*unused*/) {}
};

struct PromiseBase;

/// What a Task knows of its coroutine, which frees its own frame when it returns.
struct Link {
  PromiseBase* promise = nullptr;  ///< Null once it has returned.
  std::coroutine_handle<> frame;
  std::uint64_t value = 0;  ///< The bytes of what it returned.

  void detach() {
    promise = nullptr;
    frame = nullptr;
  }
};

struct PromiseBase {
  PromiseBase(Ignored /*self*/, FramePool& frames, Ignored /*a*/ = {}, Ignored /*b*/ = {},
              Ignored /*c*/ = {}, Ignored /*d*/ = {})
      : pool(frames) {}

  [[gnu::always_inline]] static void* operator new(std::size_t size, Ignored /*self*/,
                                                   FramePool& frames, Ignored /*a*/ = {},
                                                   Ignored /*b*/ = {}, Ignored /*c*/ = {},
                                                   Ignored /*d*/ = {}) {
    return frames.allocate(size);
  }
  static void operator delete(void* frame) { FramePool::release(frame); }

  struct Finish {
    std::coroutine_handle<> caller;

    [[nodiscard]] bool await_ready() const noexcept { return likely(!caller); }
    [[nodiscard]] std::coroutine_handle<> await_suspend(
        std::coroutine_handle<> self) const noexcept {
      const std::coroutine_handle<> next = caller;
      self.destroy();
      return next;
    }
    void await_resume() const noexcept {}
  };

  static std::suspend_never initial_suspend() noexcept { return {}; }
  [[nodiscard]] Finish final_suspend() const noexcept { return {caller}; }

  void unhandled_exception() {
    pool.fail(std::current_exception());
    caller = task->frame = nullptr;
  }

  FramePool& pool;
  Link* task = nullptr;
  std::coroutine_handle<> caller;
};

template <class T>
struct Returns : PromiseBase {
  using PromiseBase::PromiseBase;
  void return_value(T result) const {
    static_assert(std::is_trivially_copyable_v<T> && sizeof result <= sizeof task->value);
    task->detach();
    std::memcpy(&task->value, &result, sizeof result);
  }
};

template <>
struct Returns<void> : PromiseBase {
  using PromiseBase::PromiseBase;
  void return_void() const { task->detach(); }
};

}  // namespace detail

/// Await it in the statement that makes it.
template <class T = void>
class [[nodiscard]] Task : detail::Link {
 public:
  struct promise_type : detail::Returns<T> {
    using detail::Returns<T>::Returns;
    Task get_return_object() { return Task(*this); }
  };

  Task() = default;
  Task(Task&& other) noexcept { take(other); }
  /// For a Task that has no coroutine yet.
  Task& operator=(Task&& other) noexcept {
    take(other);
    return *this;
  }
  ~Task() {
    if (frame) [[unlikely]]
      frame.destroy();
  }

  [[nodiscard]] bool await_ready() const noexcept { return likely(promise == nullptr); }
  void await_suspend(std::coroutine_handle<> caller) const noexcept {
    if (frame) promise->caller = caller;
  }
  T await_resume() const {  // NOLINT(*-use-nodiscard)
    if constexpr (!std::is_void_v<T>) {
      T result;
      std::memcpy(static_cast<void*>(&result), &value, sizeof result);
      return result;
    }
  }

 private:
  explicit Task(promise_type& own) {
    promise = &own;
    frame = std::coroutine_handle<promise_type>::from_promise(own);
    own.task = this;
  }

  void take(detail::Link& other) {
    static_cast<detail::Link&>(*this) = std::exchange(other, {});
    if (frame) promise->task = this;
  }
};

/// Suspends a coroutine and notes where to resume it. With no place to note that, it goes on.
struct [[nodiscard]] Pause {
  std::coroutine_handle<>* resume_point = nullptr;

  [[nodiscard]] bool await_ready() const noexcept { return likely(resume_point == nullptr); }
  void await_suspend(std::coroutine_handle<> self) const noexcept { *resume_point = self; }
  void await_resume() const noexcept {}
};

}  // namespace nicsim
