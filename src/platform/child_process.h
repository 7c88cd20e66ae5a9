#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/descriptor.h"

namespace onnxsmith {

using Deadline = std::chrono::steady_clock::time_point;

// Whole messages between a parent and its child. A call fails when the peer is gone or the deadline has passed.
class Channel {
 public:
  explicit Channel(Descriptor socket = Descriptor()) : socket_(std::move(socket)) {}

  bool send(std::string_view message, Deadline deadline = Deadline::max());
  std::optional<std::string> receive(Deadline deadline = Deadline::max());

 private:
  bool send_bytes(std::string_view bytes, Deadline deadline);
  bool receive_bytes(char* bytes, size_t size, Deadline deadline);

  Descriptor socket_;
};

// A program with a channel to this process and no other input or output. It never outlives this object.
class ChildProcess {
 public:
  // Throws std::system_error.
  explicit ChildProcess(std::vector<std::string> arguments);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { stop(); }

  Channel& channel() { return channel_; }

  struct Ending {
    std::string description;
    bool was_killed = false;  // from outside, and not for a fault of its own
  };
  // Kills the child if it still runs.
  Ending stop();

 private:
  int pid_ = 0;
  // On Windows. The child ends when the last handle of its job is closed.
  Descriptor job_;
  Descriptor process_;
  Channel channel_;
};

// For the child: ties its life to the parent's, caps the memory that it can allocate, and opens the channel.
Channel connect_to_parent(std::uint64_t memory_limit);

}  // namespace onnxsmith
