#include "streams/record.h"

#include "inputs/fitting.h"

namespace mi {

std::string name_of_record(int64_t number, int64_t line) {
  if (line == 0 || line == number) return fmt::format("record {}", number);
  return fmt::format("record {} (line {})", number, line);
}

Ports all_ports(const RecordContents& contents) {
  Ports ports = contents.ports;
  ports.insert(ports.end(), contents.optional_ports.begin(), contents.optional_ports.end());
  return ports;
}

Status fit_record(Record& record, const RecordContents& contents, std::string_view source) {
  const size_t needed = contents.ports.size();
  record.inputs.resize(needed + contents.optional_ports.size());
  for (size_t i = 0; i < record.inputs.size(); ++i) {
    const Value& port = i < needed ? *contents.ports[i] : *contents.optional_ports[i - needed];
    Tensor& input = record.inputs[i];
    if (input.defined()) {
      MI_ASSIGN(input, fit_input(port, input, source));
    } else if (i >= needed) {
      continue;
    } else if (port.type.dtype == DataType::optional) {
      input = Tensor::container(DataType::optional, {});
    } else {
      return invalid("{} lacks input \"{}\"", source, port.name);
    }
  }
  return {};
}

}  // namespace mi
