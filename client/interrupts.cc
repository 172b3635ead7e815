#include "client/interrupts.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace hearth::client {
namespace {

std::atomic<int> last_signal = 0;
// Readable while a signal is pending, so that no wait can miss one that came just before it began.
int signalled = -1;

void OnSignal(int number) {
  if (last_signal.exchange(number) != 0) _exit(128 + number);
  eventfd_write(signalled, 1);
}

// Without SA_RESTART, so that a signal also ends a write to a full pipe.
void HandleWith(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

}  // namespace

Interrupts::Interrupts(std::function<void()> cancel) {
  signalled = eventfd(0, EFD_CLOEXEC);
  watcher_ = std::thread([this, cancel = std::move(cancel)] {
    while (!stopping_) {
      AwaitInput(signalled);
      // Again and again, since the signal may have come just before a call began.
      for (; Pending() && !stopping_; usleep(20'000)) cancel();
    }
  });
  HandleWith(OnSignal);
}

Interrupts::~Interrupts() {
  HandleWith(SIG_DFL);
  stopping_ = true;
  eventfd_write(signalled, 1);
  watcher_.join();
  close(signalled);
}

int Interrupts::TakeSignal() {
  if (!Pending()) return 0;
  eventfd_t count = 0;
  eventfd_read(signalled, &count);
  return last_signal.exchange(0);
}

bool Interrupts::Pending() { return last_signal != 0; }

bool Interrupts::AwaitInput(int descriptor) {
  pollfd watched[] = {{.fd = descriptor, .events = POLLIN}, {.fd = signalled, .events = POLLIN}};
  while (poll(watched, std::size(watched), -1) < 0 && errno == EINTR) {
  }
  return !Pending();
}

}  // namespace hearth::client
