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
#include <exception>
#include <memory>
#include <utility>
#include <vector>

namespace nicsim {

/// Recycles coroutine frames. Every Task is a member function that takes one first.
class FramePool {
 public:
  void* allocate(std::size_t size) {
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

  Header* grow(std::size_t size, Header*& list) {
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

struct PromiseBase {
  PromiseBase(Ignored /*self*/, FramePool& frames, Ignored /*a*/ = {}, Ignored /*b*/ = {},
              Ignored /*c*/ = {}, Ignored /*d*/ = {})
      : pool(frames) {}

  static void* operator new(std::size_t size, Ignored /*self*/, FramePool& frames,
                            Ignored /*a*/ = {}, Ignored /*b*/ = {}, Ignored /*c*/ = {},
                            Ignored /*d*/ = {}) {
    return frames.allocate(size);
  }
  static void operator delete(void* frame) { FramePool::release(frame); }

  struct Finish : std::suspend_always {
    template <class Promise>
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> self) noexcept {
      const PromiseBase& promise = self.promise();
      return promise.returned && promise.caller ? promise.caller : std::noop_coroutine();
    }
  };

  static std::suspend_never initial_suspend() noexcept { return {}; }
  static Finish final_suspend() noexcept { return {}; }
  void unhandled_exception() const { pool.fail(std::current_exception()); }

  FramePool& pool;
  std::coroutine_handle<> caller;
  bool returned = false;
};

template <class T>
struct Returns : PromiseBase {
  using PromiseBase::PromiseBase;
  void return_value(T result) {
    value = result;
    returned = true;
  }
  [[nodiscard]] T result() const { return value; }
  T value{};
};

template <>
struct Returns<void> : PromiseBase {
  using PromiseBase::PromiseBase;
  void return_void() { returned = true; }
  void result() const {}
};

}  // namespace detail

/// Await it in the statement that makes it.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::Returns<T> {
    using detail::Returns<T>::Returns;
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
  };

  Task() = default;
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  [[nodiscard]] bool await_ready() const noexcept { return handle_.promise().returned; }
  void await_suspend(std::coroutine_handle<> caller) const noexcept {
    handle_.promise().caller = caller;
  }
  T await_resume() const { return handle_.promise().result(); }  // NOLINT(*-use-nodiscard)

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

/// Suspends a coroutine and notes where to resume it. With no place to note that, it goes on.
struct [[nodiscard]] Pause {
  std::coroutine_handle<>* resume_point = nullptr;

  [[nodiscard]] bool await_ready() const noexcept { return resume_point == nullptr; }
  void await_suspend(std::coroutine_handle<> self) const noexcept { *resume_point = self; }
  void await_resume() const noexcept {}
};

}  // namespace nicsim
