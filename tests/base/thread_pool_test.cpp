#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <latch>

#include "support/errors.h"

namespace headrace {
namespace {

using testing::fails_with;

void expect_each_index_once(ThreadPool& pool, int count) {
  std::vector<int> visits(count);
  pool.for_each(count, [&](int64_t index, int) { ++visits[index]; });
  ASSERT_EQ(std::ranges::count(visits, 1), count);
}

TEST(ThreadPool, VisitsEachIndexOnce) {
  for (const int threads : {0, 1, 2, 5}) {
    ThreadPool pool(threads);
    EXPECT_EQ(pool.threads(), threads == 0 ? default_thread_count() : threads);
    for (const int count : {0, 1, 2, 3, 1000}) expect_each_index_once(pool, count);
  }
}

TEST(ThreadPool, WakesSleepingWorkersAndNumbersThem) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::latch all_inside(3);
  std::vector<int> threads(3);
  pool.for_each(3, [&](int64_t index, int thread) {
    threads[index] = thread;
    all_inside.arrive_and_wait();
  });
  EXPECT_THAT(threads, ::testing::UnorderedElementsAre(0, 1, 2));
}

TEST(ThreadPool, IdleWorkersUseNoProcessorTime) {
  ThreadPool pool(4);
  std::latch all_inside(4);
  pool.for_each(4, [&](int64_t, int) { all_inside.arrive_and_wait(); });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 100);
}

TEST(ThreadPool, DefaultsToTheCoresOfItsAffinity) {
  int threads = 0;
  // Affinity belongs to a thread, so the other tests keep theirs.
  std::thread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0) threads = ThreadPool().threads();
  }).join();
  EXPECT_EQ(threads, 1);
}

TEST(ThreadPool, RethrowsFromAnyThreadAndCarriesOn) {
  ThreadPool pool(2);
  for (const int thrower : {0, 1}) {
    const auto run = [&] {
      std::latch both_inside(2);
      pool.for_each(2, [&](int64_t, int thread) {
        both_inside.arrive_and_wait();
        if (thread == thrower) throw Error("test", cat("from ", thread));
      });
    };
    EXPECT_THAT(run, fails_with("test", cat("from ", thrower)));
    expect_each_index_once(pool, 100);
  }
}

TEST(ThreadPool, SurvivesManyShortLoops) {
  ThreadPool pool(4);
  for (int loop = 0; loop < 20000; ++loop) expect_each_index_once(pool, loop % 9);
}

TEST(ThreadPool, CanBeUsedAndDroppedInAForkedChild) {
  if (std::getenv("QEMU_CPU") != nullptr) GTEST_SKIP() << "qemu cannot start a thread after a fork";
  auto pool = std::make_unique<ThreadPool>(3);
  const auto use_and_drop = [&] {
    alarm(10);
    expect_each_index_once(*pool, 100);
    const ThreadPool own(3);
    pool.reset();
    _exit(7);
  };
  EXPECT_EXIT(use_and_drop(), ::testing::ExitedWithCode(7), "");
}

TEST(ThreadPool, StopsAtAnyMoment) {
  for (int round = 0; round < 100; ++round) {
    ThreadPool pool(3);
    expect_each_index_once(pool, round % 4);
  }
}

}  // namespace
}  // namespace headrace
