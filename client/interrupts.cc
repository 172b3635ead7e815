#include "client/interrupts.h"

#include <semaphore.h>
#include <unistd.h>

#include <csignal>

namespace hearth::client {
namespace {

std::atomic<int> last_signal = 0;
sem_t signalled;

void OnSignal(int number) {
  if (last_signal.exchange(number) != 0) _exit(128 + number);
  sem_post(&signalled);
}

// Without SA_RESTART, so that a signal also ends a wait for the keyboard.
void HandleWith(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

}  // namespace

Interrupts::Interrupts(std::function<void()> cancel) {
  sem_init(&signalled, 0, 0);
  watcher_ = std::thread([this, cancel = std::move(cancel)] {
    while (!stopping_) {
      sem_wait(&signalled);
      // Again and again, since the signal may have come just before a call began.
      for (; Pending() && !stopping_; usleep(20'000)) cancel();
    }
  });
  HandleWith(OnSignal);
}

Interrupts::~Interrupts() {
  HandleWith(SIG_DFL);
  stopping_ = true;
  sem_post(&signalled);
  watcher_.join();
}

int Interrupts::TakeSignal() { return last_signal.exchange(0); }

bool Interrupts::Pending() { return last_signal != 0; }

}  // namespace hearth::client
