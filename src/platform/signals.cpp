#include "platform/signals.h"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <utility>

#include "onnxsmith/error.h"
#include "platform/file_calls.h"
#include "platform/interruption.h"

namespace onnxsmith {
namespace {

// A handler can neither lock nor allocate, hence fixed slots.
std::array<std::atomic<const char*>, 1024> temporary_files;
std::atomic<int> open_sections = 0;
std::atomic<int> pending_signal = 0;
std::atomic<bool> tells_of_signal = true;
thread_local int own_open_sections = 0;

void clean_up_and_say(std::string_view message) {
  for (const auto& slot : temporary_files) {
    if (const char* path = slot.load()) native::remove_file(path);
  }
  // A folder can only go after those within it.
  for (bool has_removed = true; std::exchange(has_removed, false);) {
    for (const auto& slot : temporary_files) {
      if (const char* path = slot.load()) has_removed = native::remove_empty_folder(path) || has_removed;
    }
  }
  native::write_to_stderr(message);
}

void close_section() {
  if (--open_sections == 0 && pending_signal != 0) native::on_interrupt(pending_signal, tells_of_signal);
}

}  // namespace

void native::on_interrupt(int number, bool says_so) {
  tells_of_signal = says_so;
  pending_signal = number;
  if (open_sections > 0) return;
  clean_up_and_say(says_so ? "\ninterrupted: no file was left half-written\n" : "");
  end_by_interrupt(number);
}

void native::on_unreadable_input() {
  clean_up_and_say(
      "\nerror: an input file was cut short or became unreadable while in use\n"
      "Nothing was written. Run again once nothing else is writing it.\n");
  std::_Exit(static_cast<int>(ErrorKind::input));
}

RemovedOnSignal::RemovedOnSignal(std::string path) : path_(std::move(path)), slot_(0) {
  for (; slot_ < temporary_files.size(); ++slot_) {
    const char* vacant = nullptr;
    if (temporary_files[slot_].compare_exchange_strong(vacant, path_.c_str())) break;
  }
}

RemovedOnSignal::~RemovedOnSignal() {
  if (slot_ < temporary_files.size()) temporary_files[slot_] = nullptr;
}

UninterruptedSection::UninterruptedSection() {
  if (own_open_sections++ > 0) return;
  ++open_sections;
  if (pending_signal == 0) return;
  // Another thread may have cleaned up already, so nothing new may begin.
  close_section();
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

UninterruptedSection::~UninterruptedSection() {
  if (--own_open_sections == 0) close_section();
}

}  // namespace onnxsmith
