#include "cli/flag_values.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/fail.h"
#include "cli/terminal.h"

namespace onnxsmith::cli {
namespace {

[[noreturn]] void refuse(std::string_view flag, std::string_view text, std::string_view form) {
  fail_usage("{} cannot take {}\nWrite it as {}.", flag, quote(text), form);
}

// Without a plus sign, and without the separators that programming languages allow between digits.
std::string bare_number(std::string_view text) {
  std::string number = lower_case(trim(text));
  if (number.starts_with('+')) number.erase(0, 1);
  std::erase_if(number, [](char letter) { return letter == '_' || letter == '\''; });
  return number;
}

template <class Integer>
std::optional<Integer> whole_number(std::string_view text) {
  const std::string number = bare_number(text);
  const int base = number.starts_with("0x") ? 16 : number.starts_with("0o") ? 8 : number.starts_with("0b") ? 2 : 10;
  const char* end = number.data() + number.size();
  Integer result = 0;
  const auto [stop, error] = std::from_chars(number.data() + (base == 10 ? 0 : 2), end, result, base);
  return error == std::errc() && stop == end ? std::optional(result) : std::nullopt;
}

template <class Choice>
Choice choice_among(const std::map<std::string, Choice>& choices, std::string_view flag, std::string_view text,
                    std::string_view form) {
  const auto found = choices.find(lower_case(trim(text)));
  if (found == choices.end()) refuse(flag, text, form);
  return found->second;
}

template <class Parse>
auto parse_named(std::string_view flag, const std::vector<std::string>& texts, std::string_view form, Parse parse,
                 bool takes_colon = false) {
  std::map<std::string, typename decltype(parse(""))::value_type> values;
  for (const std::string& text : texts) {
    size_t equals = text.rfind('=');
    if (equals == std::string::npos && takes_colon) equals = text.rfind(':');
    const auto value = equals != std::string::npos && equals > 0
                           ? parse(trim(std::string_view(text).substr(equals + 1)))
                           : std::nullopt;
    if (!value) refuse(flag, text, form);
    if (!values.insert_or_assign(text.substr(0, equals), *value).second && std::ranges::count(texts, text) == 1)
      print_warning(
          fmt::format("{} names {} more than once, and only the last counts", flag, quote(text.substr(0, equals))));
  }
  return values;
}

std::optional<std::vector<std::int64_t>> parse_shape(std::string_view text) {
  if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')')))
    text = text.substr(1, text.size() - 2);
  if (text.ends_with(',')) text.remove_suffix(1);
  std::vector<std::int64_t> shape;
  if (text.empty()) return shape;
  const std::string lower = lower_case(text);
  for (const std::string_view dim : split(lower, lower.find('x') != std::string::npos ? 'x' : ',')) {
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
  return parse_named(flag, texts, "NAME=1,3,224,224", parse_shape, true);
}

std::map<std::string, std::int64_t> parse_sizes(std::string_view flag, const std::vector<std::string>& texts) {
  return parse_named(flag, texts, "NAME=SIZE", whole_number<std::int64_t>, true);
}

std::int64_t parse_whole_number(std::string_view flag, std::string_view text) {
  const std::optional<std::int64_t> number = whole_number<std::int64_t>(text);
  if (!number) refuse(flag, text, "a whole number");
  return *number;
}

std::uint64_t parse_seed(std::string_view flag, std::string_view text) {
  const std::optional<std::uint64_t> number = whole_number<std::uint64_t>(text);
  if (!number) refuse(flag, text, "a whole number of at least 0");
  return *number;
}

unsigned parse_jobs(std::string_view flag, std::string_view text) {
  const unsigned jobs = whole_number<unsigned>(text).value_or(0);
  if (jobs < 1 || jobs > 256) refuse(flag, text, "a whole number from 1 to 256");
  return jobs;
}

double parse_decimal(std::string_view flag, std::string_view text) {
  // 1,000 is one or a thousand, depending on who wrote it.
  if (text.find(',') != std::string_view::npos) refuse(flag, text, "0.001 or 1e-3, with a decimal point and no comma");
  const std::optional<double> number = parse_real(bare_number(text));
  if (!number) refuse(flag, text, "0.001 or 1e-3");
  return *number;
}

Precision parse_precision(std::string_view flag, std::string_view text) {
  static const std::map<std::string, Precision> choices{
      {"fp16", Precision::fp16}, {"float16", Precision::fp16},  {"f16", Precision::fp16},  {"half", Precision::fp16},
      {"bf16", Precision::bf16}, {"bfloat16", Precision::bf16}, {"fp32", Precision::fp32}, {"float32", Precision::fp32},
      {"f32", Precision::fp32},  {"float", Precision::fp32}};
  return choice_among(choices, flag, text, "fp16, bf16 or fp32");
}

Quantization parse_quantization(std::string_view flag, std::string_view text) {
  static const std::map<std::string, Quantization> choices{{"int8", Quantization::int8}, {"q8", Quantization::int8},
                                                           {"8", Quantization::int8},    {"int4", Quantization::int4},
                                                           {"q4", Quantization::int4},   {"4", Quantization::int4}};
  return choice_among(choices, flag, text, "int8 or int4");
}

Minimize parse_minimize(std::string_view flag, std::string_view text) {
  return choice_among<Minimize>(
      {{"size", Minimize::size}, {"memory", Minimize::memory}, {"latency", Minimize::latency}}, flag, text,
      "size, memory or latency");
}

bool parse_switch(std::string_view flag, std::string_view text) {
  static const std::map<std::string, bool> choices{
      {"true", true},   {"yes", true}, {"on", true},   {"1", true},  {"y", true},  {"t", true},  {"enable", true},
      {"false", false}, {"no", false}, {"off", false}, {"0", false}, {"n", false}, {"f", false}, {"disable", false}};
  return choice_among(choices, flag, text, "true or false");
}

std::optional<std::string> parse_batch_name(const std::string& text) {
  // A single letter, as in N, is a name.
  const std::string word = lower_case(text);
  if (word == "false" || word == "no" || word == "off" || word == "0") return std::nullopt;
  return word == "true" || word == "yes" || word == "on" || word == "1" ? "batch" : text;
}

std::uint64_t parse_bytes(std::string_view flag, std::string_view text) {
  static const std::map<std::string, double> units{{"", 1},         {"b", 1},        {"k", 1e3},     {"kb", 1e3},
                                                   {"m", 1e6},      {"mb", 1e6},     {"g", 1e9},     {"gb", 1e9},
                                                   {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
  const size_t end = text.find_last_of("0123456789") + 1;
  const auto unit = units.find(lower_case(trim(text.substr(end))));
  const double bytes = unit != units.end() ? parse_real(text.substr(0, end)).value_or(-1) * unit->second : -1;
  if (!(bytes >= 0 && bytes < 1e19)) refuse(flag, text, "4096, 10MB or 1GiB");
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
    if (equals == 0 || equals == std::string::npos) refuse(flag, text, "KEY=VALUE");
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

void parse_tolerances(const std::vector<std::string>& texts, VerifyOptions& options) {
  for (const std::string& text : texts) {
    const size_t sign = text.rfind('=');
    if (sign != std::string::npos) {
      options.output_tolerances[text.substr(0, sign)] =
          parse_decimal("--tolerance", std::string_view(text).substr(sign + 1));
    } else if (!text.empty()) {
      options.tolerance = parse_decimal("--tolerance", text);
    }
  }
}

std::map<std::string, Measure> parse_measures(std::string_view flag, const std::vector<std::string>& texts) {
  static const std::map<std::string, Measure> by_spelling{{"maxerror", Measure::max_error},
                                                          {"max", Measure::max_error},
                                                          {"channelerror", Measure::channel_error},
                                                          {"channel", Measure::channel_error},
                                                          {"cosine", Measure::cosine},
                                                          {"cos", Measure::cosine},
                                                          {"cosinedistance", Measure::cosine},
                                                          {"kl", Measure::kl},
                                                          {"kldivergence", Measure::kl},
                                                          {"top1", Measure::top1},
                                                          {"top1agreement", Measure::top1},
                                                          {"snr", Measure::snr},
                                                          {"snrdb", Measure::snr},
                                                          {"spectrum", Measure::spectrum},
                                                          {"function", Measure::function}};
  std::map<std::string, Measure> measures;
  for (const std::string& text : texts) {
    if (text.empty()) continue;
    const size_t sign = text.rfind('=');
    std::string spelling = lower_case(sign != std::string::npos ? text.substr(sign + 1) : text);
    std::erase_if(spelling, [](char letter) { return letter == '-' || letter == '_' || letter == ' '; });
    const auto found = by_spelling.find(spelling);
    if (found == by_spelling.end())
      fail_usage(
          "{} {} names no measure\nGive max-error, channel-error, cosine, kl, top1, snr or spectrum, alone or as "
          "OUTPUT=NAME.",
          flag, quote(text));
    measures[sign != std::string::npos ? text.substr(0, sign) : ""] = found->second;
  }
  return measures;
}

std::map<std::string, SampleRange> parse_ranges(std::string_view flag, const std::vector<std::string>& texts) {
  return parse_named(flag, texts, "NAME=LOW:HIGH", parse_range);
}

}  // namespace onnxsmith::cli
