#include "mi/records/samples.h"

#include "mi/core/names.h"
#include "mi/records/annotations.h"
#include "streams/record_source.h"

namespace mi {
namespace {

bool holds_one_sample(const std::string& path) {
  const std::optional<FileFormat> format = format_of_extension(path.c_str());
  return format == FileFormat::npz || format == FileFormat::pb || format == FileFormat::png ||
         format == FileFormat::jpeg;
}

}  // namespace

Status for_each_sample(const Graph& graph, const std::string& path, InputOptions reading,
                       FunctionRef<Status(std::span<const Tensor>)> visit) {
  if (holds_one_sample(path)) {
    reading.files = {path};
    MI_ASSIGN(const std::vector<Tensor> inputs, bind_inputs(graph, reading));
    return visit(inputs).context("{}", path);
  }
  const RecordContents contents{ports_of(graph, graph.inputs()), with_annotations(graph, reading)};
  const StreamOptions options;
  RecordSource source(contents, options);
  MI_TRY(source.open(path));
  Record record;
  CsvRow scratch;
  while (!source.has_ended()) {
    MI_ASSIGN(const bool has_record, source.next(record, std::chrono::seconds(1)));
    if (!has_record) continue;
    record.inputs.resize(contents.ports.size());
    Status status = source.format().decode(record, scratch);
    if (status.ok()) status = visit(record.inputs);
    MI_TRY(std::move(status).context("{}: record {}", input_name(path), record.number));
  }
  return record.number > 0 ? Status() : invalid("{} holds no samples", input_name(path));
}

}  // namespace mi
