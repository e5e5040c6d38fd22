#include "inputs/raw_values.h"
#include "mi/io/npy.h"
#include "streams/record.h"

namespace mi {
namespace {

SharedBytes borrow(std::string_view bytes) { return {std::as_bytes(std::span(bytes))}; }

/// A record that is cut short by the end of the stream is still a record, and fails in `decode`.
Frame frame_of(size_t length, std::string_view bytes, bool complete) {
  if (length > 0 && length <= bytes.size()) return {length};
  return {complete ? bytes.size() : 0};
}

/// One array for each port.
class NpyRecords : public RecordFormat {
 public:
  explicit NpyRecords(const RecordContents& contents) : contents_(contents) {}

  Result<Frame> next_frame(std::string_view bytes, bool complete) override {
    size_t length = 0;
    for (size_t i = 0; i < contents_.ports.size(); ++i) {
      MI_ASSIGN(const int64_t array, length < bytes.size() ? npy_length(bytes.substr(length)) : 0);
      if (array == 0) return frame_of(0, bytes, complete);
      length += array;
    }
    return frame_of(length, bytes, complete);
  }

  Status decode(Record& record, CsvRow& /*scratch*/) const override {
    MI_ASSIGN(record.inputs, read_npy(borrow(record.bytes)));
    return fit_record(record, contents_, "the record");
  }

 private:
  const RecordContents& contents_;
};

/// The elements of each port in turn.
class RawRecords : public RecordFormat {
 public:
  RawRecords(const Ports& ports, std::vector<size_t> ends)
      : ports_(ports), ends_(std::move(ends)) {}

  Result<Frame> next_frame(std::string_view bytes, bool complete) override {
    return frame_of(ends_.back(), bytes, complete);
  }

  Status decode(Record& record, CsvRow& /*scratch*/) const override {
    const std::string_view bytes = record.bytes;
    if (bytes.size() != ends_.back()) {
      return invalid("truncated: it has {} of {} bytes", bytes.size(), ends_.back());
    }
    for (size_t i = 0, start = 0; i < ports_.size(); start = ends_[i++]) {
      MI_ASSIGN(record.inputs[i],
                read_raw(borrow(bytes.substr(start, ends_[i] - start)), *ports_[i]));
    }
    return {};
  }

 private:
  const Ports& ports_;
  std::vector<size_t> ends_;
};

}  // namespace

std::unique_ptr<RecordFormat> make_npy_records(const RecordContents& contents) {
  return std::make_unique<NpyRecords>(contents);
}

Result<std::unique_ptr<RecordFormat>> make_raw_records(const RecordContents& contents) {
  std::vector<size_t> ends;
  size_t total = 0;
  for (const Value* port : contents.ports) {
    MI_ASSIGN(const int64_t size, raw_record_size(*port));
    const Dims& dims = *port->type.shape;
    if (size == 0 || (dims.size() > 1 && !product(std::span(dims).subspan(1)).is_number())) {
      return invalid("raw records need a fixed size, but \"{}\" is {}; give it with --shape",
                     port->name, port->type);
    }
    ends.push_back(total += size);
  }
  return std::make_unique<RawRecords>(contents.ports, std::move(ends));
}

}  // namespace mi
