#include "cli/progress_bar.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <thread>
#include <utility>

#include "platform/console.h"

namespace onnxsmith::cli {

using namespace std::chrono_literals;

struct ProgressBar::State {
  // On a thread of its own, so that the clock moves while the runtime is busy.
  void tick(const std::stop_token& stop) {
    const auto start = std::chrono::steady_clock::now();
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    for (auto pause = 500ms; !never.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); }); pause = 100ms) {
      const auto elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start);
      constexpr size_t kWidth = 30;
      const std::string filled(static_cast<size_t>(std::clamp(done, 0.0, 1.0) * kWidth), '=');
      std::cerr << fmt::format("\r[{:<{}}] {}, {:.0f} s\x1b[K", filled, kWidth, stage, elapsed.count()) << std::flush;
      is_shown = true;
    }
  }

  void erase() {
    if (std::exchange(is_shown, false)) std::cerr << "\r\x1b[K" << std::flush;
  }

  std::mutex mutex;
  std::string stage;
  double done = 0;
  bool is_shown = false;
  std::jthread ticker;
};

ProgressBar::ProgressBar(bool wanted) : state_(std::make_unique<State>()) {
  if (wanted && is_terminal(stderr))
    state_->ticker = std::jthread([state = state_.get()](const std::stop_token& stop) { state->tick(stop); });
}

ProgressBar::~ProgressBar() {
  state_->ticker = {};
  state_->erase();
}

void ProgressBar::update(std::string_view stage, double done) {
  const std::scoped_lock lock(state_->mutex);
  state_->stage = stage;
  state_->done = done;
}

void ProgressBar::interrupt(const std::function<void()>& print) {
  const std::scoped_lock lock(state_->mutex);
  state_->erase();
  print();
}

}  // namespace onnxsmith::cli
