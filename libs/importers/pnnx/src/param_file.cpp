#include "param_file.h"

#include <algorithm>
#include <set>

#include "mi/core/names.h"
#include "mi/core/parse.h"

namespace mi::pnnx {
namespace {

constexpr std::string_view magic = "7767517";

constexpr std::pair<std::string_view, DataType> element_types[] = {
    {"f32", DataType::float32},   {"f64", DataType::float64},    {"f16", DataType::float16},
    {"bf16", DataType::bfloat16}, {"i64", DataType::int64},      {"i32", DataType::int32},
    {"i16", DataType::int16},     {"i8", DataType::int8},        {"u8", DataType::uint8},
    {"bool", DataType::boolean},  {"null", DataType::undefined},
};

using Words = std::vector<std::string_view>;

struct TextLine {
  int64_t number;
  Words words;
};

/// Blank lines are left out.
std::vector<TextLine> split_into_words(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<TextLine> lines;
  for (int64_t number = 1; !text.empty();) {
    const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n"));
    if (word.empty()) {
      if (text[0] == '\n' || (text[0] == '\r' && !text.starts_with("\r\n"))) ++number;
      text.remove_prefix(1);
      continue;
    }
    if (lines.empty() || lines.back().number != number) lines.push_back({number, {}});
    lines.back().words.push_back(word);
    text.remove_prefix(word.size());
  }
  return lines;
}

Result<DataType> parse_element_type(std::string_view name) {
  for (const auto& [spelling, dtype] : element_types) {
    if (name == spelling) return dtype;
  }
  if (name == "c32" || name == "c64" || name == "c128") {
    return unsupported("complex numbers are not supported");
  }
  return invalid("{} is not an element type", quoted(name));
}

/// Reads "(1,?,224)f32".
Result<Type> parse_type(std::string_view text) {
  const size_t close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos) {
    return invalid("expected a type such as (1,3)f32, but found {}", quoted(text));
  }
  Type type = {.shape = Dims()};
  MI_ASSIGN(type.dtype, parse_element_type(text.substr(close + 1)));
  std::vector<int64_t> known;
  for (const std::string_view item : list_items(text.substr(0, close + 1))) {
    const bool is_open = item == "?" || item == "-1" || item.starts_with('%');
    const std::optional<int64_t> size = is_open ? 1 : parse_integer(item);
    if (!size) return invalid("{} is not a size", quoted(item));
    known.push_back(*size);
    type.shape->push_back(is_open ? Dim::unknown() : Dim(*size));
  }
  MI_TRY(Shape::checked(known));
  return type;
}

using Names = std::set<std::string_view>;

Status declare_operand(ParamFile& file, std::string_view name, const Type& type) {
  const Type& earlier = file.declared.emplace(name, type).first->second;
  if (earlier.dtype == type.dtype && may_equal(*earlier.shape, *type.shape)) return {};
  return invalid("it is {} here, but was {} before", type, earlier);
}

/// `operands` are the line's inputs and outputs.
Status parse_setting(ParamFile& file, Line& line, const Names& operands, std::string_view key,
                     std::string_view value) {
  bool is_new = true;
  if (key.starts_with('#')) {
    MI_ASSIGN(const Type type, parse_type(value));
    if (!operands.contains(key.substr(1))) return invalid("it is not an operand of this line");
    return declare_operand(file, key.substr(1), type);
  }
  if (key.starts_with('@')) {
    MI_ASSIGN(const Type type, parse_type(value));
    if (!type.is_concrete()) return invalid("a weight cannot be {}", type);
    is_new = line.weights.emplace(key.substr(1), type).second;
  } else if (key.starts_with('$')) {
    if (std::ranges::count(line.inputs, value) == 0)
      return invalid("{} is not an input here", quoted(value));
    is_new = line.roles.emplace(key.substr(1), value).second;
  } else {
    is_new = line.parameters.emplace(key, value).second;
  }
  return is_new ? Status() : invalid("it is given twice");
}

Result<Line> parse_operator(ParamFile& file, const TextLine& text) {
  constexpr int64_t first_operand = 4;
  const Words& words = text.words;
  const auto is_setting = [](std::string_view word) { return word.find('=') != word.npos; };
  if (std::ssize(words) < first_operand) {
    return invalid("expected a type, a name and the counts of inputs and outputs");
  }
  if (words[0] == "Input") {
    return invalid("this is an ncnn model; import the .pnnx.param file that pnnx wrote beside it");
  }
  const auto operands = words.begin() + first_operand;
  const auto settings = std::find_if(operands, words.end(), is_setting);
  const int64_t inputs = parse_integer(words[2]).value_or(-1);
  const int64_t outputs = parse_integer(words[3]).value_or(-1);
  if (inputs < 0 || outputs < 0 || settings - operands - inputs != outputs) {
    return invalid("the counts of inputs and outputs are {} and {}, but {} operands follow",
                   quoted(words[2]), quoted(words[3]), settings - operands);
  }

  Line line = {.number = text.number, .type = words[0], .name = words[1]};
  line.inputs.assign(operands, operands + inputs);
  line.outputs.assign(operands + inputs, settings);
  const Names names(operands, settings);
  for (const std::string_view word : std::span(settings, words.end())) {
    if (!is_setting(word)) return invalid("expected key=value, but found {}", quoted(word));
    const std::string_view key = word.substr(0, word.find('='));
    MI_TRY(parse_setting(file, line, names, key, word.substr(key.size() + 1))
               .context("{}", quoted(key)));
  }
  return line;
}

Status link_operands(const Line& line, Names& defined) {
  for (const std::string_view name : line.inputs) {
    if (!defined.contains(name)) return invalid("no earlier line defines operand {}", quoted(name));
  }
  for (const std::string_view name : line.outputs) {
    if (!defined.insert(name).second) return invalid("operand {} is defined twice", quoted(name));
  }
  return {};
}

}  // namespace

Result<ParamFile> parse_param_file(std::string_view text) {
  const std::vector<TextLine> lines = split_into_words(text);
  if (lines.empty() || lines[0].words != Words{magic}) {
    return invalid("line 1: expected {} on a line of its own", magic);
  }
  const TextLine counts = lines.size() > 1 ? lines[1] : TextLine{2, {}};
  if (counts.words.size() != 2 || !std::ranges::all_of(counts.words, [](std::string_view word) {
        return parse_integer(word).has_value();
      })) {
    return invalid("line {}: expected the counts of operators and operands", counts.number);
  }

  ParamFile file;
  Names defined;
  for (const TextLine& source : std::span(lines).subspan(2)) {
    MI_ASSIGN(Line line, parse_operator(file, source).context("line {}", source.number));
    MI_TRY(link_operands(line, defined).context("line {}", source.number));
    file.lines.push_back(std::move(line));
  }
  if (parse_integer(counts.words[0]) != std::ssize(file.lines) ||
      parse_integer(counts.words[1]) != std::ssize(defined)) {
    return invalid("line {}: it counts {} operators and {} operands, but the file has {} and {}",
                   counts.number, counts.words[0], counts.words[1], file.lines.size(),
                   defined.size());
  }
  return file;
}

bool is_declared_alike(const Dim& a, const Dim& b) {
  return a.is_number() || b.is_number() ? a == b : true;
}

std::optional<int64_t> parse_integer(std::string_view text) { return read_number<int64_t>(text); }

std::optional<double> parse_real(std::string_view text) { return read_number<double>(text); }

std::vector<std::string_view> list_items(std::string_view text) {
  const bool is_list = (text.starts_with('(') && text.ends_with(')')) ||
                       (text.starts_with('[') && text.ends_with(']'));
  return is_list ? split(text.substr(1, text.size() - 2), ',') : std::vector{text};
}

std::string quoted(std::string_view text) {
  constexpr size_t longest = 60;
  const std::string shown = printable(text.substr(0, longest));
  return fmt::format("\"{}{}\"", shown, text.size() > longest ? "..." : "");
}

}  // namespace mi::pnnx
