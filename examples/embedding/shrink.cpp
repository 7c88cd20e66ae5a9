// shrink IN OUT: optimises a model with the onnxsmith library.

#include <onnxsmith/onnxsmith.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: shrink IN OUT\n";
    return 2;
  }
  onnxsmith::OptimizeOptions options;
  options.output = argv[2];
  options.require_verified = true;
  try {
    const onnxsmith::OptimizeReport report = onnxsmith::optimize(argv[1], options);
    std::cout << report.before.nodes << " -> " << report.after.nodes << " nodes, verified\n";
    return 0;
  } catch (const onnxsmith::Error& error) {
    std::cerr << error.what() << "\n";
    return static_cast<int>(error.kind());
  }
}
