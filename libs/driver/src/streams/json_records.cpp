#include <algorithm>

#include "inputs/json_values.h"
#include "mi/io/json_reader.h"
#include "mi/io/lines.h"
#include "mi/io/text_decoder.h"
#include "mi/io/unicode.h"
#include "streams/record.h"

namespace mi {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr std::string_view blanks = " \t\r\n\x1a";

/// The one member with this key, or null.
Result<const JsonMember*> find_member(const std::vector<JsonMember>& members,
                                      const std::string& key) {
  if (std::ranges::count(members, key, &JsonMember::key) > 1) {
    return invalid("it has the field {} twice", excerpt(key));
  }
  const auto found = std::ranges::find(members, key, &JsonMember::key);
  return found == members.end() ? nullptr : &*found;
}

Status missing_field(const std::vector<JsonMember>& members, const std::string& key) {
  std::vector<std::string> keys(members.size());
  std::ranges::transform(members, keys.begin(), &JsonMember::key);
  return invalid("it has no field {}; it has {}", excerpt(key), list_names(keys));
}

/// JSON Lines; also values spread over several lines, as jq prints them, and one array of objects.
class JsonRecords : public RecordFormat {
 public:
  explicit JsonRecords(const RecordContents& contents) : contents_(contents) {}

  Result<Frame> next_frame(std::string_view text, bool complete) override {
    if (text.starts_with(byte_order_mark)) return Frame{byte_order_mark.size(), false};
    const size_t start = text.find_first_not_of(in_array_ ? ", \t\r\n" : blanks);
    if (start != 0) return Frame{std::min(start, text.size()), false};
    const Frame rest = {complete ? text.size() : 0};

    if (in_array_ && text[0] == ']') {
      in_array_ = false;
      return Frame{1, false};
    }
    if (!in_array_ && text[0] == '[' && !is_container(contents_.slots[0]->type.dtype)) {
      const size_t next = text.find_first_not_of(blanks, 1);
      in_array_ = next != npos && text[next] == '{';
      if (in_array_) return Frame{1, false};
      if (next == npos) return rest;
    }
    // A record runs on past its line only if it starts as indented JSON does. Otherwise one that is
    // cut short would swallow those after it.
    const size_t after_brackets = text.find_first_not_of("[{ \t");
    const bool is_indented =
        after_brackets != npos && (text[after_brackets] == '\n' || text[after_brackets] == '\r');
    if (is_indented || (in_array_ && text[0] == '{')) {
      const size_t length = json_value_length(text);
      return length > 0 ? Frame{length} : rest;
    }
    const size_t end = find_line_break(text, 0);
    return end == npos ? rest : Frame{end};
  }

  Status decode(Record& record, CsvRow& /*scratch*/) const override {
    const Slots& slots = contents_.slots;
    record.kept.clear();
    for (const std::string& name : contents_.keep) {
      record.kept.push_back({name, "null", true});
    }
    std::ranges::fill(record.inputs, Tensor());
    if (record.bytes.starts_with('{')) {
      MI_TRY(decode_object(record));
    } else if (slots.size() == 1 && record.kept.empty()) {
      MI_ASSIGN(record.inputs[0], parse_json_value(record.bytes, slots[0]->type));
    } else {
      return invalid("{} is not an object keyed by input name", excerpt(record.bytes));
    }
    return fit_record(record, slots, "the record");
  }

 private:
  /// Fields that are neither inputs nor kept are passed over.
  Status decode_object(Record& record) const {
    MI_ASSIGN(const std::vector<JsonMember> members, parse_json_object(record.bytes));
    for (KeptField& field : record.kept) {
      MI_ASSIGN(const JsonMember* member, find_member(members, field.name));
      if (member == nullptr) return missing_field(members, field.name);
      MI_TRY(check_json(member->value).context("field {}", excerpt(field.name)));
      field.text = member->value;
      std::erase_if(field.text, [](char c) { return c == '\n' || c == '\r'; });
    }
    for (size_t i = 0; i < contents_.slots.size(); ++i) {
      const Value& slot = *contents_.slots[i];
      MI_ASSIGN(const JsonMember* member, find_member(members, slot.name));
      if (member == nullptr && slot.type.dtype == DataType::optional) continue;
      if (member == nullptr) return missing_field(members, slot.name);
      MI_ASSIGN(record.inputs[i],
                parse_json_value(member->value, slot.type).context("field \"{}\"", slot.name));
    }
    return {};
  }

  const RecordContents& contents_;
  bool in_array_ = false;
};

}  // namespace

std::unique_ptr<RecordFormat> make_json_records(const RecordContents& contents) {
  return std::make_unique<JsonRecords>(contents);
}

}  // namespace mi
