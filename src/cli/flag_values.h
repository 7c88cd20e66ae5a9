#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "onnxsmith/options.h"

// The NAME=VALUE flags. A name may hold anything, even "=", so the last one counts. Each throws usage errors.
namespace onnxsmith::cli {

// NAME=1,3,224,224; also with brackets or with "x" between the dims. NAME= is a scalar.
std::map<std::string, std::vector<std::int64_t>> parse_shapes(std::string_view flag,
                                                              const std::vector<std::string>& texts);

// NAME=8
std::map<std::string, std::int64_t> parse_sizes(std::string_view flag, const std::vector<std::string>& texts);

// Not named: 4096, 1.5MB or 64KiB.
std::uint64_t parse_bytes(std::string_view flag, std::string_view text);

// KEY=TEXT, where the text may hold "=" too.
std::map<std::string, std::string> parse_entries(std::string_view flag, const std::vector<std::string>& texts);
// OLD=NEW
std::map<std::string, std::string> parse_names(std::string_view flag, const std::vector<std::string>& texts);

// NAME=0,1
std::map<std::string, std::vector<double>> parse_values(std::string_view flag, const std::vector<std::string>& texts);

// NAME=LOW:HIGH
std::map<std::string, SampleRange> parse_ranges(std::string_view flag, const std::vector<std::string>& texts);

}  // namespace onnxsmith::cli
