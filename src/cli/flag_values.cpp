#include "cli/flag_values.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"

namespace onnxsmith::cli {
namespace {

template <class Parse>
auto parse_named(std::string_view flag, const std::vector<std::string>& texts, std::string_view form, Parse parse) {
  std::map<std::string, typename decltype(parse(""))::value_type> values;
  for (const std::string& text : texts) {
    const size_t equals = text.rfind('=');
    const auto value = equals != std::string::npos && equals > 0
                           ? parse(trim(std::string_view(text).substr(equals + 1)))
                           : std::nullopt;
    if (!value) fail_usage("{} cannot take {}\nWrite it as {}.", flag, quote(text), form);
    values[text.substr(0, equals)] = *value;
  }
  return values;
}

std::optional<std::vector<std::int64_t>> parse_shape(std::string_view text) {
  if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')')))
    text = text.substr(1, text.size() - 2);
  if (text.ends_with(',')) text.remove_suffix(1);
  std::vector<std::int64_t> shape;
  if (text.empty()) return shape;
  for (const std::string_view dim : split(text, text.find('x') != std::string_view::npos ? 'x' : ',')) {
    shape.push_back(parse_integer(trim(dim)).value_or(-1));
  }
  return std::ranges::min(shape) >= 0 ? std::optional(shape) : std::nullopt;
}

std::optional<SampleRange> parse_range(std::string_view text) {
  const std::vector<std::string_view> ends = split(text, ':');
  const std::optional<double> low = parse_real(trim(ends.front()));
  const std::optional<double> high = parse_real(trim(ends.back()));
  return ends.size() == 2 && low && high ? std::optional(SampleRange{*low, *high}) : std::nullopt;
}

}  // namespace

std::map<std::string, std::vector<std::int64_t>> parse_shapes(std::string_view flag,
                                                              const std::vector<std::string>& texts) {
  return parse_named(flag, texts, "NAME=1,3,224,224", parse_shape);
}

std::map<std::string, std::int64_t> parse_sizes(std::string_view flag, const std::vector<std::string>& texts) {
  return parse_named(flag, texts, "NAME=SIZE", parse_integer);
}

std::uint64_t parse_bytes(std::string_view flag, std::string_view text) {
  static const std::map<std::string, double> units{{"", 1},         {"b", 1},        {"k", 1e3},     {"kb", 1e3},
                                                   {"m", 1e6},      {"mb", 1e6},     {"g", 1e9},     {"gb", 1e9},
                                                   {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
  const size_t end = text.find_last_of("0123456789") + 1;
  const auto unit = units.find(lower_case(trim(text.substr(end))));
  const double bytes = unit != units.end() ? parse_real(text.substr(0, end)).value_or(-1) * unit->second : -1;
  if (!(bytes >= 0 && bytes < 1e19))
    fail_usage("{} cannot take {}\nWrite it as 4096, 10MB or 1GiB.", flag, quote(text));
  return static_cast<std::uint64_t>(bytes);
}

std::map<std::string, std::vector<double>> parse_values(std::string_view flag, const std::vector<std::string>& texts) {
  return parse_named(flag, texts, "NAME=0,1", [](std::string_view list) -> std::optional<std::vector<double>> {
    std::vector<double> numbers;
    for (const std::string_view item : split(list, ',')) {
      if (!parse_real(trim(item))) return std::nullopt;
      numbers.push_back(*parse_real(trim(item)));
    }
    return numbers;
  });
}

std::map<std::string, std::string> parse_entries(std::string_view flag, const std::vector<std::string>& texts) {
  std::map<std::string, std::string> entries;
  for (const std::string& text : texts) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos)
      fail_usage("{} cannot take {}\nWrite it as KEY=VALUE.", flag, quote(text));
    entries[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return entries;
}

std::map<std::string, std::string> parse_names(std::string_view flag, const std::vector<std::string>& texts) {
  auto names =
      parse_named(flag, texts, "OLD=NEW", [](std::string_view name) { return std::optional<std::string>(name); });
  if (names.size() < texts.size()) fail_usage("{} is given one old name twice\nGive each value one new name.", flag);
  return names;
}

std::map<std::string, SampleRange> parse_ranges(std::string_view flag, const std::vector<std::string>& texts) {
  return parse_named(flag, texts, "NAME=LOW:HIGH", parse_range);
}

}  // namespace onnxsmith::cli
