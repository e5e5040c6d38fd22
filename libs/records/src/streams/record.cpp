#include "streams/record.h"

#include "inputs/fitting.h"

namespace mi {

std::string name_of_record(int64_t number, int64_t line) {
  if (line == 0 || line == number) return fmt::format("record {}", number);
  return fmt::format("record {} (line {})", number, line);
}

Slots all_slots(const RecordContents& contents) {
  Slots slots = contents.slots;
  slots.insert(slots.end(), contents.optional_slots.begin(), contents.optional_slots.end());
  return slots;
}

Status fit_record(Record& record, const RecordContents& contents, std::string_view source) {
  const size_t needed = contents.slots.size();
  record.inputs.resize(needed + contents.optional_slots.size());
  for (size_t i = 0; i < record.inputs.size(); ++i) {
    const Value& slot = i < needed ? *contents.slots[i] : *contents.optional_slots[i - needed];
    Tensor& input = record.inputs[i];
    if (input.defined()) {
      MI_ASSIGN(input, fit_input(slot, input, source));
    } else if (i >= needed) {
      continue;
    } else if (slot.type.dtype == DataType::optional) {
      input = Tensor::container(DataType::optional, {});
    } else {
      return invalid("{} lacks input \"{}\"", source, slot.name);
    }
  }
  return {};
}

}  // namespace mi
