// Sleeping on a word of memory. Unlike a mutex, it has no state that fork() could leave locked.
#pragma once

#include <atomic>
#include <cstdint>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace stickle::runtime {

template <typename T> void sleepWhile(std::atomic<T> &word, T value) {
  static_assert(sizeof word == 4);
  while (word == value)
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr);
}

template <typename T> void wake(std::atomic<T> &word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

} // namespace stickle::runtime
