#pragma once

#include <functional>
#include <memory>
#include <string_view>

namespace onnxsmith::cli {

// A bar on stderr that appears once work has taken a moment, and only on a terminal. Safe to use from many threads.
class ProgressBar {
 public:
  explicit ProgressBar(bool wanted);
  ~ProgressBar();

  void update(std::string_view stage, double done);
  // Takes the bar off the screen while `print` runs. Only one runs at a time.
  void interrupt(const std::function<void()>& print);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnxsmith::cli
