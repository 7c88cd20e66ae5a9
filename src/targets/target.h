#pragma once

#include <functional>
#include <memory>

#include "rewrite/constraints.h"

namespace onnxsmith {

// What is known of a model beyond its graph.
struct FileFacts {
  std::vector<const Node*> twin_branches;  // as ReadNotes has them
  std::uint64_t bytes;                     // data files included
  std::uint64_t largest_file;
  std::function<std::string()> read;  // as a binary model
};

// A place where models run: a table of operators, and its violations. Safe to use from many threads.
class Target : public Constraints {
 public:
  // Where its table comes from.
  virtual std::string source() const = 0;
  // The findings that do not make one rewrite better than another.
  virtual void examine_model(Model& model, const FileFacts& file, std::vector<Finding>& findings) const = 0;
};

struct NamedTarget {
  std::string name;  // with its version
  std::shared_ptr<const Target> target;
};

// Empty for an empty name. An unknown one is a usage error.
NamedTarget find_target(const std::string& name);
bool names_neurogolf(const std::string& name);

}  // namespace onnxsmith
