#include "verify/samples/decoder_steps.h"

#include <algorithm>

#include "tensor/movement.h"

namespace onnxsmith {
namespace {

// The last position of [batch, length] or [batch, length, width].
Tensor last_position(const Tensor& tensor) {
  Strides last = Strides::row_major(tensor.shape());
  last.narrow(1, tensor.shape()[1] - 1, 1, 1);
  return picked(tensor, last);
}

// Without logits over the table of tokens, the last token comes again.
Tensor next_tokens(const Value& input, const Tensor& tokens, const Sample& prompt) {
  const std::optional<std::int64_t> vocabulary = role_of(input).table_size;
  for (const auto& [name, data] : prompt.expected) {
    const Ints& shape = data.tensor.shape();
    if (!is_float(data.tensor.dtype()) || shape.size() != 3 || shape[0] != tokens.shape()[0] || shape[1] == 0 ||
        shape[2] != vocabulary)
      continue;
    const std::vector<double> logits = last_position(data.tensor).doubles();
    Ints best;
    for (auto row = logits.begin(); row != logits.end(); row += shape[2])
      best.push_back(std::max_element(row, row + shape[2]) - row);
    return Tensor::from_ints(tokens.dtype(), {shape[0], 1}, best);
  }
  return last_position(tokens);
}

}  // namespace

std::optional<InputShapes> with_empty_caches(const std::vector<Cache>& caches, InputShapes fixed) {
  for (const Cache& cache : caches) {
    Ints dims(*cache.input->rank(), -1);
    dims[cache.axis] = (*cache.input->shape())[cache.axis].constant().value_or(0);
    if (!fixed.emplace(cache.input->name(), dims).second) return std::nullopt;
  }
  return caches.empty() ? std::nullopt : std::optional(std::move(fixed));
}

std::optional<GivenInputs> next_step(const Sampler& sampler, const GivenInputs& given, const Sample& prompt) {
  const Value* input = tokens_of(sampler.model().graph());
  const auto tokens = input != nullptr ? given.find(input->name()) : given.end();
  if (sampler.caches().empty() || tokens == given.end() || tokens->second.tensor.count() == 0) return std::nullopt;
  GivenInputs step = given;
  step[input->name()] = next_tokens(*input, tokens->second.tensor, prompt);
  for (const Cache& cache : sampler.caches()) {
    const auto filled = prompt.expected.find(cache.output->name());
    if (filled == prompt.expected.end() || !step.emplace(cache.input->name(), filled->second).second)
      return std::nullopt;
  }
  // The sampler makes these to fit.
  for (const Sampler::Input& each : sampler.inputs()) {
    const bool follows_tokens = each.role.kind != InputRole::Kind::data && !each.value->name().starts_with("encoder");
    if (follows_tokens || each.is_switch) step.erase(each.value->name());
  }
  return step;
}

}  // namespace onnxsmith
