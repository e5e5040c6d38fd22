#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>

#include "mi/cli/extension.h"
#include "mi/cli/log.h"
#include "mi/cli/model_flags.h"
#include "mi/cli/terminal.h"
#include "mi/cli/text_flags.h"
#include "mi/cli/tool.h"
#include "mi/core/file_roles.h"
#include "mi/core/names.h"
#include "mi/diagnose/precision.h"
#include "mi/driver/checked_loading.h"
#include "mi/format/bundle_file.h"
#include "mi/ops/half_panels.h"
#include "mi/records/annotations.h"

namespace mi {
namespace {

struct Request {
  std::string model;
  std::optional<std::string> output;
  std::optional<std::string> labels;
  std::optional<std::string> preprocess;
  std::vector<std::string> columns;
  LoadOptions load;
  PrecisionRequest precision;
  bool check = false;
};

void declare_precision(cli::Flags& flags, PrecisionRequest& request) {
  const auto read = [&request](std::string_view name) -> Status {
    MI_ASSIGN(request.precision, precision_named(name));
    return {};
  };
  flags.custom("--precision", "f32|bf16|int8|int4", read,
               "What products and convolutions keep their weights in (default: f32)");
  flags.option("--calibrate", "FILE", request.calibration,
               "Fix the scales of int8 from these sample inputs, and report the error");
  flags.option("--samples", "FILE", request.samples,
               "Report the error against float32 on these sample inputs");
  flags.option("--keep-f32", "NODE", request.keep, "Leave this node in float32");
  request.warn = [](const std::string& message) { cli::log(cli::LogLevel::warning, message); };
  request.reading.warn = request.warn;
}

Status check_precision(const Request& request) {
  const PrecisionRequest& wanted = request.precision;
  if (!wanted.calibration.empty() && wanted.precision != Precision::int8) {
    return usage_error("--calibrate needs --precision int8; --samples only reports the error");
  }
  if (wanted.precision == Precision::f32 && !(wanted.samples.empty() && wanted.keep.empty())) {
    return usage_error("--samples and --keep-f32 need --precision bf16, int8 or int4");
  }
  if (wanted.precision != Precision::f32 && !request.load.optimize) {
    return usage_error("--precision rewrites the graph, which -O0 forbids");
  }
  if (std::ranges::count(std::array{request.model, wanted.calibration, wanted.samples}, "-") > 1) {
    return usage_error("only one of the model, --calibrate and --samples can be standard input");
  }
  return {};
}

void declare(cli::Flags& flags, Request& request) {
  flags.positional("MODEL", request.model,
                   "An ONNX or PNNX model, or a model's folder; - is standard input");
  flags.option("-o,--output", "FILE", request.output,
               "Where to write; - is standard output. The default is MODEL with the extension .mi");
  flags.toggle("--check", request.check, "Write nothing; list everything that is unsupported");
  flags.option("--labels", "FILE", request.labels, "Store the names of the classes, for mi-run");
  flags.option("--preprocess", "SPEC", request.preprocess,
               "Store how mi-run turns an image into a tensor, such as imagenet");
  flags.list("--columns", "A,B", request.columns, "Store the CSV columns that feed the inputs");
  cli::add_text_flags(flags, request.precision.reading);
  declare_precision(flags, request.precision);
  cli::add_model_flags(flags, request.load);
  cli::add_cut_flags(flags, request.load);
  flags.example("mi-import resnet50.onnx --preprocess imagenet --labels labels.txt");
  flags.example("mi-import all-MiniLM-L6-v2/ -o minilm.mi");
  flags.example("mi-import bert.onnx --dim batch=1 --dim length=128 -o bert128.mi");
  flags.example("mi-import classifier.onnx --outputs features -o encoder.mi");
  flags.example("mi-import minilm.onnx --precision int8 --samples sentences.jsonl");
  flags.example("mi-import unknown.onnx --check");
}

/// A folder's file lies beside it, even if the folder is called "." here.
std::string default_output(std::string_view model) {
  model = model.substr(0, model.find_last_not_of('/') + 1);
  if (const std::filesystem::path path(model); path.filename() == "." || path.filename() == "..") {
    std::error_code error;
    return std::filesystem::canonical(path, error).string() + ".mi";
  }
  for (const std::string_view extension : {".onnx", ".param", ".pnnx"}) {
    if (model.ends_with(extension)) model.remove_suffix(extension.size());
  }
  return fmt::format("{}.mi", model);
}

Result<std::string> choose_output(const Request& request) {
  if (request.model == "-" && !request.output) {
    return usage_error("a model from standard input needs -o FILE, or -o - for standard output");
  }
  std::string output = request.output.value_or(default_output(request.model));
  if (output.empty()) return usage_error("-o needs the name of a file");
  if (request.model != "-") MI_TRY(declare_input(request.model));
  MI_TRY(declare_output(output, "-o"));
  MI_TRY(cli::check_extension(output, std::array<std::string_view, 1>{"mi"}));
  MI_TRY(cli::refuse_binary_on_terminal(output));
  return output;
}

Status reduce_precision(ModelBundle& model, const PrecisionRequest& request) {
  MI_ASSIGN(const PrecisionReport report, apply_precision(model, request));
  if (report.samples == 0 || !cli::is_logged(cli::LogLevel::note)) return {};
  const size_t layers = cli::is_logged(cli::LogLevel::detail) ? report.layers.size() : 10;
  static_cast<void>(std::fputs(format_report(report, layers).c_str(), stderr));
  return {};
}

Result<ModelBundle> load(const Request& request) {
  MI_ASSIGN(ModelBundle model, load_for_writing(request.model, request.load));
  Graph& graph = model.graphs[0].graph;
  if (request.labels)
    MI_TRY(store_labels(graph, *request.labels, request.precision.reading.encoding));
  if (!request.columns.empty()) store_columns(graph, request.columns);
  if (request.preprocess) MI_TRY(store_preprocessing(graph, *request.preprocess));
  if (request.precision.precision != Precision::f32)
    MI_TRY(reduce_precision(model, request.precision));
  cli::detail("the graph has {} nodes", graph.nodes().size());
  cli::detail("the task is {}", model.task());
  return model;
}

Status write(const ModelBundle& model, const std::string& path) {
  cli::ProgressBar bar("writing weights");
  return write_bundle_file(model, path, [&](int64_t done, int64_t all) { bar.update(done, all); });
}

Result<cli::Outcome> work(const Request& request) {
  MI_TRY(check_precision(request));
  if (request.check) {
    MI_TRY(load(request));
    cli::note("{}: everything is supported", input_name(request.model));
    return cli::Outcome::done;
  }
  MI_ASSIGN(const std::string output, choose_output(request));
  MI_ASSIGN(ModelBundle model, load(request));
  for (NamedGraph& named : model.graphs) {
    MI_TRY(store_exact_halves(named.graph));
  }
  MI_TRY(write(model, output));
  cli::log(request.output ? cli::LogLevel::detail : cli::LogLevel::note, "wrote " + output);
  return cli::Outcome::done;
}

}  // namespace
}  // namespace mi

int main(int argc, char** argv) {
  mi::cli::Flags flags("mi-import", "Convert a model into a .mi file, which is ready to run.");
  mi::Request request;
  mi::declare(flags, request);
  return mi::cli::run_tool(flags, argc, argv, [&] { return mi::work(request); });
}
