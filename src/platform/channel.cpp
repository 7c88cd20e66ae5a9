#include "platform/child_process.h"

namespace onnxsmith {

bool Channel::send(std::string_view message, Deadline deadline) {
  const std::uint64_t size = message.size();
  return send_bytes({reinterpret_cast<const char*>(&size), sizeof size}, deadline) && send_bytes(message, deadline);
}

std::optional<std::string> Channel::receive(Deadline deadline) {
  std::uint64_t size = 0;
  if (!receive_bytes(reinterpret_cast<char*>(&size), sizeof size, deadline)) return std::nullopt;
  std::string message(size, '\0');
  if (!receive_bytes(message.data(), size, deadline)) return std::nullopt;
  return message;
}

}  // namespace onnxsmith
