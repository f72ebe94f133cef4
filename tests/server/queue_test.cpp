#include "server/queue.h"

#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <future>
#include <latch>
#include <memory>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "server/bounds.h"
#include "server/http.h"
#include "server/stop_signal.h"

namespace headrace {
namespace {

using Place = RequestQueue::Place;

bool take_turn(const Place& place) {
  return place.wait([] { return true; });
}

// Calls `work` with each index below `count`, each on a thread of its own, and all at once.
void on_threads(int count, FunctionRef<void(int)> work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      start.arrive_and_wait();
      work(index);
    });
  }
}

// It returns when the request is waiting. The result is whether its turn came.
std::future<bool> wait_on_a_thread(RequestQueue& queue, const std::function<bool()>& is_wanted) {
  std::promise<void> asking;
  const std::future<void> was_asked = asking.get_future();
  auto wait = [&queue, is_wanted, asking = std::move(asking), has_asked = false]() mutable {
    return Place(queue).wait([&] {
      if (!std::exchange(has_asked, true)) asking.set_value();
      return is_wanted();
    });
  };
  std::future<bool> result = std::async(std::launch::async, std::move(wait));
  was_asked.wait();
  return result;
}

// Here and below, only the queue guards what a turn writes, as it alone orders the server's replies.
TEST(RequestQueue, GivesTurnsInTheOrderOfArrival) {
  constexpr int kRequests = 8;
  RequestQueue queue;
  std::vector<std::unique_ptr<Place>> places(kRequests);
  for (std::unique_ptr<Place>& place : places) place = std::make_unique<Place>(queue);
  std::vector<int> served;
  on_threads(kRequests, [&](int thread) {
    const int request = kRequests - 1 - thread;
    EXPECT_TRUE(take_turn(*places[request]));
    served.push_back(request);
    places[request].reset();
  });
  std::vector<int> arrived(kRequests);
  std::iota(arrived.begin(), arrived.end(), 0);
  EXPECT_EQ(served, arrived);
}

TEST(RequestQueue, GivesOneTurnAtATime) {
  constexpr int kClients = 4;
  constexpr int kRequests = 50;
  RequestQueue queue;
  int served = 0;
  on_threads(kClients, [&](int /*client*/) {
    for (int request = 0; request < kRequests; ++request) {
      const Place place(queue);
      EXPECT_TRUE(take_turn(place));
      const int before = served;
      std::this_thread::yield();
      served = before + 1;
    }
  });
  EXPECT_EQ(served, kClients * kRequests);
}

TEST(RequestQueue, RefusesThoseBeyondItsLimitUntilOneLeaves) {
  constexpr int kRequests = kMaxWaitingRequests + 8;
  RequestQueue queue;
  const Place served(queue);
  std::vector<std::unique_ptr<Place>> places(kRequests);
  on_threads(kRequests, [&](int request) {
    try {
      places[request] = std::make_unique<Place>(queue);
    } catch (const Refusal& refusal) {
      EXPECT_EQ(refusal.status, 503);
      EXPECT_THAT(refusal.what(), ::testing::HasSubstr("32 requests are waiting"));
    }
  });
  std::erase(places, nullptr);
  ASSERT_EQ(places.size(), kMaxWaitingRequests);
  places.pop_back();
  EXPECT_NO_THROW(const Place last(queue));
}

TEST(RequestQueue, LetsARequestLeaveWithoutHoldingUpTheNext) {
  RequestQueue queue;
  auto served = std::make_unique<Place>(queue);
  std::atomic<bool> is_wanted = true;
  std::future<bool> leaver = wait_on_a_thread(queue, [&] { return is_wanted.load(); });
  std::future<bool> next = wait_on_a_thread(queue, [] { return true; });
  is_wanted = false;
  EXPECT_FALSE(leaver.get());
  EXPECT_EQ(next.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  served.reset();
  EXPECT_TRUE(next.get());
}

TEST(RequestQueue, IsEmptiedByTheStopSignal) {
  for (const int number : {SIGTERM, SIGINT}) {
    const StopSignal stop;
    RequestQueue queue;
    const Place served(queue);
    std::vector<std::future<bool>> waiting(4);
    for (std::future<bool>& request : waiting)
      request = wait_on_a_thread(queue, [&] { return !stop.is_raised(); });
    EXPECT_FALSE(stop.is_raised());
    std::raise(number);
    for (std::future<bool>& request : waiting) EXPECT_FALSE(request.get());
    EXPECT_TRUE(stop.is_raised());
  }
}

}  // namespace
}  // namespace headrace
