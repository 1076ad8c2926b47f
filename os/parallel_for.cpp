#include "os/parallel_for.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <vector>

namespace weft {

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& task) {
  constexpr std::size_t max_threads = 128;
  // std::thread's usual 8 MB would make these a gigabyte of address space.
  constexpr std::size_t stack_size = 512 << 10;
  std::vector<std::exception_ptr> errors(count);
  std::atomic<std::size_t> next = 0;
  auto take_tasks = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        errors[index] = std::current_exception();
      }
    }
  };
  const auto start = [](void* work) -> void* {
    (*static_cast<decltype(take_tasks)*>(work))();
    return nullptr;
  };

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  // The caller is one of the threads, so the work gets done even if no other can be started.
  std::vector<pthread_t> helpers;
  for (pthread_t helper{}; helpers.size() + 1 < std::min(count, max_threads) &&
                           pthread_create(&helper, &attributes, start, &take_tasks) == 0;)
    helpers.push_back(helper);
  pthread_attr_destroy(&attributes);
  take_tasks();
  for (const pthread_t helper : helpers) pthread_join(helper, nullptr);
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace weft
