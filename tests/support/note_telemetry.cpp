// Loaded in place of ONNX Runtime, this writes the ORT_DISABLE_TELEMETRY that it finds into the file $TELEMETRY_NOTE.

#include <cstdlib>
#include <fstream>

[[gnu::constructor]] static void note_telemetry() {
  const char* setting = std::getenv("ORT_DISABLE_TELEMETRY");
  std::ofstream(std::getenv("TELEMETRY_NOTE")) << (setting != nullptr ? setting : "unset");
}
