// Containers for records that carry their own `next` pointer, so that queueing allocates nothing.
#pragma once

#include <cstdint>
#include <deque>
#include <utility>

namespace nicsim {

template <class T>
class Fifo {
 public:
  [[nodiscard]] bool empty() const { return head_ == nullptr; }
  [[nodiscard]] int size() const { return size_; }
  /// Null if empty.
  [[nodiscard]] T* front() const { return head_; }
  [[nodiscard]] T* back() const { return empty() ? nullptr : tail_; }

  void push(T* item) {
    item->next = nullptr;
    if (empty()) {
      head_ = item;
    } else {
      tail_->next = item;
    }
    tail_ = item;
    ++size_;
  }

  /// Null if empty.
  T* pop() {
    T* item = head_;
    if (item != nullptr) {
      head_ = std::exchange(item->next, nullptr);
      --size_;
    }
    return item;
  }

  /// Empties it, and returns the first item, from which the others follow.
  T* take_all() {
    size_ = 0;
    return std::exchange(head_, nullptr);
  }

  /// Moves the first item back, past those for which `stays_ahead` holds.
  void demote_front(auto stays_ahead) {
    T* item = head_;
    T* before = item;
    while (before->next != nullptr && stays_ahead(*before->next)) before = before->next;
    if (before == item) return;
    head_ = std::exchange(item->next, before->next);
    before->next = item;
    if (tail_ == before) tail_ = item;
  }

  /// Returns whether it was there.
  bool erase(const T* item) {
    const int before = size_;
    for (int i = 0; i < before; ++i) {
      if (T* first = pop(); first != item) push(first);
    }
    return size_ < before;
  }

  /// Moves all of `other` to the end.
  void splice(Fifo& other) {
    if (other.empty()) return;
    (empty() ? head_ : tail_->next) = other.head_;
    tail_ = other.tail_;
    size_ += other.size_;
    other = {};
  }

 private:
  T* head_ = nullptr;
  T* tail_ = nullptr;
  int size_ = 0;
};

/// A record that is taken again still holds its old contents.
template <class T>
class Pool {
 public:
  T* take() { return free_ == nullptr ? grow() : std::exchange(free_, free_->next); }

  void give_back(T* item) { item->next = std::exchange(free_, item); }

  /// Slow, since it counts the free ones.
  [[nodiscard]] std::int64_t in_use() const {
    std::int64_t count = made();
    for (const T* item = free_; item != nullptr; item = item->next) --count;
    return count;
  }
  [[nodiscard]] std::int64_t made() const { return std::ssize(all_); }

 private:
  [[gnu::cold, gnu::noinline]] T* grow() { return &all_.emplace_back(); }

  std::deque<T> all_;
  T* free_ = nullptr;
};

}  // namespace nicsim
