#include "streams/stream_plan.h"

#include <algorithm>

#include "inputs/table_columns.h"
#include "mi/driver/annotations.h"
#include "mi/runtime/backend.h"
#include "streams/batching.h"

namespace mi {
namespace {

/// Moves the file that has no name, if there is one, from `files` to `source`.
Status take_source(const Slots& inputs, std::vector<std::string>& files, std::string& source) {
  const auto is_named = [&](const std::string& file) {
    return find_assigned_slot(inputs, file).has_value();
  };
  const auto unnamed = std::ranges::partition(files, is_named);
  if (unnamed.size() > 1) {
    return usage_error("a stream is one file; give the others as NAME=FILE, for one of {}",
                       list_names(names_of(inputs)));
  }
  if (unnamed.empty()) return {};
  source = files.back();
  files.pop_back();
  return {};
}

Status check_output(const Graph& graph, const OutputOptions& output, const StreamOptions& options) {
  MI_ASSIGN(const FileFormat format, choose_format(output));
  const bool holds_one =
      format == FileFormat::npz || format == FileFormat::pb || format == FileFormat::png;
  if (holds_one || output.path.ends_with('/')) {
    return usage_error("a stream of results goes to one file of npy, jsonl, csv, tsv, raw or text");
  }
  if (is_binary(format) && !options.keep.empty()) {
    return usage_error("{} has no place for --keep; use --format jsonl or csv", format);
  }
  if (format == FileFormat::raw && options.skips_bad_records) {
    return usage_error("raw has no way to mark a skipped record; use --format npy");
  }
  for (const std::string& name : options.keep) {
    const bool is_written = output.only.empty() ? graph.value(graph.find_value(name)).is_output
                                                : std::ranges::count(output.only, name) > 0;
    if (is_written || std::ranges::count(options.keep, name) > 1) {
      return usage_error("--keep {}: a result would have that name twice", name);
    }
  }
  return {};
}

int64_t choose_batch(const Engine& engine, const StreamPlan& plan, const StreamOptions& options,
                     const InputOptions& input) {
  // For products of more rows, the kernels may choose a method that rounds differently.
  constexpr int64_t rows_in_batch = 32;
  if (!plan.states.empty()) return 1;
  if (const auto obstacle = obstacle_to_batches(engine.graph(), plan.contents.slots)) {
    if (options.batch > 1 && input.warn) {
      input.warn(
          fmt::format("running records one at a time: {}, with no free first axis", *obstacle));
    }
    return 1;
  }
  if (options.batch > 0) return options.batch;
  // Which records share a batch depends on when they arrive, so it must not change a single bit.
  const auto is_small = [](const Value* slot) {
    return row_width(*slot).value_or(INT64_MAX) <= 4096;
  };
  // The rows of a fixed input would pair off with those of a batch that has as many.
  const auto has_several_rows = [](const Tensor& fixed) {
    return fixed.rank() > 0 && fixed.dim(0) != 1;
  };
  const bool is_safe = uses_built_in_kernels(engine) && treats_rows_separately(engine.graph()) &&
                       std::ranges::none_of(plan.given, has_several_rows);
  return is_safe && std::ranges::all_of(plan.contents.slots, is_small) ? rows_in_batch : 1;
}

}  // namespace

bool uses_built_in_kernels(const Engine& engine) {
  return engine.backend().name() == engine.backend().kernels().name();
}

Result<StreamPlan> plan_stream(const Engine& engine, const InputOptions& input,
                               const OutputOptions& output, const StreamOptions& options) {
  const Graph& graph = engine.graph();
  StreamPlan plan;
  MI_TRY(check_output(graph, output, options));
  MI_ASSIGN(plan.formatter, make_formatter(graph, output));

  const Slots inputs = slots_of(graph, graph.inputs());
  InputOptions fixed = {.files = input.files,
                        .preprocess = input.preprocess,
                        .table = {.decimal_mark = input.table.decimal_mark},
                        .encoding = input.encoding,
                        .warn = input.warn};
  MI_TRY(take_source(inputs, fixed.files, plan.source));
  MI_ASSIGN(plan.given, bind_given_inputs(graph, fixed));
  MI_ASSIGN(plan.states, parse_state_links(graph, options.states));
  for (const StateLink& link : plan.states) {
    const std::string& name = graph.value(graph.outputs()[link.output]).name;
    const bool is_chosen = output.only.empty() || std::ranges::count(output.only, name) > 0;
    if (is_chosen && plan.formatter->reads(link.output)) plan.written_states.push_back(link);
    if (plan.given[link.input].defined()) continue;
    MI_ASSIGN(plan.given[link.input], initial_state(graph, link));
  }

  plan.contents = {.options = with_annotations(graph, input), .keep = options.keep};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (plan.given[i].defined()) continue;
    plan.contents.slots.push_back(inputs[i]);
    plan.positions.push_back(i);
  }
  if (plan.positions.empty()) {
    return usage_error("no input is left for the records; give the stream's file without NAME=");
  }

  plan.batch_was_asked = options.batch > 1;
  plan.batch = choose_batch(engine, plan, options, input);
  return plan;
}

}  // namespace mi
