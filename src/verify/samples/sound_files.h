#pragma once

#include <string_view>

#include "ir/model.h"

namespace onnxsmith {

struct Sound {
  Tensor samples;
  std::int64_t rate;
};

bool is_sound_file(std::string_view bytes);
// Whether the input can hold a waveform: it has one long or dynamic axis, and at most two channels.
bool takes_sound(const Value& input);
// A WAV file as one channel, in the shape of the input and on the scale that the graph expects. `wanted` is its shape,
// with -1 where any size will do. A fixed length is cut from the loudest stretch, or padded with silence.
// Throws std::invalid_argument, with the reason.
Sound sound_for(const std::string& path, const Value& input, Ints wanted);

}  // namespace onnxsmith
