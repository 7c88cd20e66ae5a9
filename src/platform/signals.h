#pragma once

#include <cstddef>
#include <string>

namespace onnxsmith {

// Makes Ctrl-C, termination, a closed pipe and a mapped input that shrinks end the process without temporary files,
// and makes a file-size limit an ordinary write error. For programs: the library leaves signals alone.
void install_signal_handlers();

// Ends the process as a request to terminate would.
void interrupt_self();

// While this lives, those handlers remove the file at `path`, or the folder if that leaves it empty.
class RemovedOnSignal {
 public:
  explicit RemovedOnSignal(std::string path);
  RemovedOnSignal(const RemovedOnSignal&) = delete;
  RemovedOnSignal& operator=(const RemovedOnSignal&) = delete;
  ~RemovedOnSignal();

 private:
  std::string path_;
  size_t slot_;
};

// While this lives, on any thread, Ctrl-C and termination wait.
class UninterruptedSection {
 public:
  UninterruptedSection();
  UninterruptedSection(const UninterruptedSection&) = delete;
  UninterruptedSection& operator=(const UninterruptedSection&) = delete;
  ~UninterruptedSection();
};

}  // namespace onnxsmith
