#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnxsmith/report.h"

namespace onnxsmith {

struct InspectOptions {
  std::map<std::string, std::int64_t> dims;
  std::map<std::string, std::vector<std::int64_t>> input_shapes;
  std::string target;
  bool nodes = false;  // fills `node_list`
};

// A number, or what it waits for. It is never guessed.
struct Figure {
  std::optional<std::uint64_t> value;
  std::vector<std::string> depends_on;  // names of dims, or phrases such as "the data"
  bool depends_on_input_dims = false;   // whether fixing the dims of the inputs would help
};

struct Port {
  std::string name;
  std::string type;  // as "float[batch,3,224,224]"
};

struct WeightInfo {
  std::string name;
  std::string type;
  std::uint64_t bytes = 0;
  std::string reader;        // the operator that first reads it
  std::string duplicate_of;  // an earlier weight that it very likely equals
};

struct WeightTotal {
  std::uint64_t parameters = 0;
  std::uint64_t bytes = 0;
};

struct NodeInfo {
  std::string name;
  std::string op;
  std::vector<Port> outputs;
  std::optional<std::uint64_t> macs;
  std::optional<std::uint64_t> live_bytes;  // of the intermediate tensors, while it runs
};

struct InspectReport {
  std::filesystem::path input;
  std::string producer;
  std::int64_t ir_version = 0;
  std::map<std::string, std::int64_t> opsets;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  ModelSummary summary;

  std::uint64_t parameters = 0;
  std::uint64_t weight_bytes = 0;
  std::map<std::string, WeightTotal> weights_by_type;
  std::vector<WeightInfo> weights;  // those of 1,024 bytes or more, the largest first

  Figure macs;
  Figure intermediate_bytes;
  Figure peak_bytes;
  std::vector<NodeInfo> node_list;  // of the main graph, in its order

  std::vector<Finding> findings;  // as check() gives them, less the fixes that need a target
  std::optional<NeuroGolfScore> neurogolf;
};

// Describes a model, a broken one too, without reading more than samples of its weights. Throws Error.
InspectReport inspect(const std::filesystem::path& input, const InspectOptions& options = {});

}  // namespace onnxsmith
