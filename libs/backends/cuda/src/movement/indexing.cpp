// Gathers, scatters, and sampling at the points of a grid.
#include "mi/cuda/indexing.h"

#include <algorithm>

#include "arrays/operands.h"
#include "arrays/walks.h"
#include "mi/core/arithmetic.h"
#include "mi/kernels/gemm.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

using Action = IndexingJob::Action;

/// How the positions of the dense array (a gather's output, a scatter's updates) reach the data.
struct Addressing {
  Shape shape;
  /// Of the data, with zeros on the axes that the indices decide.
  Shape data_strides;
  Shape index_strides;
  /// The data's axes that a tuple of indices addresses.
  int64_t first_axis;
  int64_t tuple;
  /// Only positions that differ on this axis of `shape` alone can name the same place.
  int64_t turn_axis;
};

Addressing along_axis(const Node& node) {
  const Shape data = around(node.input(0).shape(), axis_of(node));
  return {.shape = {data[0], node.input(1).size(), data[2]},
          .data_strides = {data[1] * data[2], 0, 1},
          .index_strides = {0, 1, 0},
          .first_axis = axis_of(node),
          .tuple = 1,
          .turn_axis = 1};
}

Addressing by_element(const Node& node) {
  const int64_t axis = axis_of(node);
  Shape strides = node.input(0).shape().strides();
  strides[axis] = 0;
  return {node.input(1).shape(), strides, node.input(1).shape().strides(), axis, 1, axis};
}

Addressing by_tuple(const Node& node) {
  const Shape& data = node.input(0).shape();
  const Shape& indices = node.input(1).shape();
  const int64_t first = node.attributes().integer("batch_dims");
  const int64_t tuple = indices[-1];
  const int64_t tuples = indices.product(first, indices.rank() - 1);
  return {.shape = {data.product(0, first), tuples, data.product(first + tuple, data.rank())},
          .data_strides = {data.product(first, data.rank()), 0, 1},
          .index_strides = {tuples * tuple, tuple, 0},
          .first_axis = first,
          .tuple = tuple,
          .turn_axis = 1};
}

/// All but the sizes, the strides and the fault.
Result<Indices> indices_of(Step& step, const Operand& input, int64_t tuple = 1) {
  MI_ASSIGN(const Element type, element_of(input.dtype()));
  MI_TRY(check_positions(input.size()));
  if (tuple > Indices::max_tuple) return unsupported("its tuples of {} are too long", tuple);
  return Indices{step.read(input), type, static_cast<int32_t>(input.size()),
                 static_cast<int32_t>(tuple)};
}

/// All but the two arrays.
Result<IndexingJob> job_for(Step& step, const Addressing& how, Action action) {
  const Node& node = step.node();
  const Shape& data = node.input(0).shape();
  MI_ASSIGN(const int64_t bytes, moved_bytes(node.input(0)));
  IndexingJob job = {.action = action, .turns = 1};
  MI_ASSIGN(job.indices, indices_of(step, node.input(1), how.tuple));
  job.indices.fault = index_fault(step, node);
  MI_ASSIGN(job.walk, walk_of<2>(how.shape, {how.data_strides, how.index_strides}));

  const int64_t slice = data.product(how.first_axis + how.tuple, data.rank());
  job.unit_bytes = action == Action::accumulate ? bytes : widen_units(job.walk, 1, bytes, slice);
  for (int i = 0; i < how.tuple; ++i) {
    const Shape axis = around(data, how.first_axis + i);
    MI_TRY(check_positions(std::max(axis[1], axis[2])));
    job.indices.sizes[i] = static_cast<int32_t>(axis[1]);
    job.indices.strides[i] = static_cast<int32_t>(axis[2] * bytes / job.unit_bytes);
  }
  return job;
}

template <Addressing (*addressing)(const Node&)>
Status lower_gather(Step& step) {
  MI_ASSIGN(IndexingJob job, job_for(step, addressing(step.node()), Action::gather));
  job.source = step.read(step.node().input(0));
  job.destination = step.write(step.node().output());
  launch_indexing(job, StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.operators = "Gather", .lower = lower_gather<along_axis>});
MI_CUDA_LOWERING({.operators = "GatherElements", .lower = lower_gather<by_element>});
MI_CUDA_LOWERING({.operators = "GatherND", .lower = lower_gather<by_tuple>});

/// One thread folds all updates that may meet, so that their order is the CPU's.
Status plan_accumulation(const Node& node, const Addressing& how, IndexingJob& job) {
  using kernels::Binary;
  constexpr int64_t most_turns = 4096;
  const Shape turns = around(how.shape, how.turn_axis);
  if (turns[1] > most_turns) return unsupported("it folds over {} updates in order", most_turns);
  MI_ASSIGN(job.type, float32_or_integer(node.output().dtype()));
  const std::string_view reduction = node.attributes().text("reduction");
  job.fold = reduction == "add"   ? Binary::add
             : reduction == "mul" ? Binary::multiply
             : reduction == "min" ? Binary::min
                                  : Binary::max;
  job.turns = static_cast<int32_t>(turns[1]);
  job.inner = static_cast<int32_t>(turns[2]);
  return {};
}

template <Addressing (*addressing)(const Node&)>
Status lower_scatter(Step& step) {
  const Node& node = step.node();
  const Operand& y = node.output();
  const Addressing how = addressing(node);
  MI_TRY(moved_bytes(y));
  if (node.input(2).size() == 0 && node.input(1).size() > 0) return unsupported("it is empty");
  step.copy(step.write(y), step.read(node.input(0)), y.byte_size());
  if (node.input(2).size() == 0) return {};

  const bool folds = node.attributes().text("reduction") != "none";
  MI_ASSIGN(IndexingJob job, job_for(step, how, folds ? Action::accumulate : Action::claim));
  job.source = step.read(node.input(2));
  job.destination = step.write(y);
  if (folds) {
    MI_TRY(plan_accumulation(node, how, job));
  } else {
    const int64_t units = y.byte_size() / job.unit_bytes;
    job.claims = step.scratch<int32_t>(units);
    step.zero(job.claims, units * static_cast<int64_t>(sizeof(int32_t)));
    launch_indexing(job, StepLauncher(step));
    job.action = Action::scatter;
  }
  launch_indexing(job, StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.operators = "ScatterElements", .lower = lower_scatter<by_element>});
MI_CUDA_LOWERING({.operators = "ScatterND", .lower = lower_scatter<by_tuple>});

Status lower_tensor_scatter(Step& step) {
  const Node& node = step.node();
  const Operand& y = node.output();
  MI_ASSIGN(const int64_t bytes, moved_bytes(y));
  MI_TRY(check_positions(y.size()));
  const Operand& starts = node.input(2);
  if (node.input(1).size() == 0 || (starts && starts.dtype() != DataType::int64))
    return unsupported("its kernel takes some steps, and indices in int64");
  const int64_t capacity = y.dim(axis_of(node));
  const int64_t inner = around(y.shape(), axis_of(node))[2];
  const int64_t steps = node.input(1).dim(axis_of(node));
  CacheUpdateJob job = {.steps = step.read(node.input(1)),
                        .cache = step.write(y),
                        .starts = step.read<int64_t>(starts),
                        .step_count = static_cast<int32_t>(steps),
                        .capacity = static_cast<int32_t>(capacity),
                        .wraps = node.attributes().text("mode") == "circular"};
  const Shape strides = {y.size() / y.dim(0), capacity * inner, 0, 1};
  MI_ASSIGN(job.walk, walk_of<3>({y.dim(0), y.shape().product(1, axis_of(node)), steps, inner},
                                 {strides, along(4, 2), along(4, 0)}));
  job.unit_bytes = widen_units(job.walk, 1, bytes, inner);
  job.stride = static_cast<int32_t>(inner * bytes / job.unit_bytes);
  job.fault = step.fault(node, [steps, capacity](int64_t start, int64_t) {
    return invalid("{} steps at index {} are out of range for a cache of {}", steps, start,
                   capacity);
  });
  step.copy(job.cache, step.read(node.input(0)), y.byte_size());
  launch_cache_update(job, StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.operators = "TensorScatter", .lower = lower_tensor_scatter});

Status lower_grid_sample(Step& step) {
  using Padding = GridSamplingJob::Padding;
  const Node& node = step.node();
  const Attributes& attributes = node.attributes();
  const Operand& x = node.input(0);
  MI_TRY(expect_float32(node));
  MI_TRY(check_positions(x.size()));
  if (x.rank() != 4 || attributes.text("mode") == "cubic")
    return unsupported("its kernel takes flat images, and is not cubic");
  const std::string_view padding = attributes.text("padding_mode");
  GridSamplingJob job = {.x = step.read<float>(x),
                         .grid = step.read<float>(node.input(1)),
                         .y = step.write<float>(node.output()),
                         .height = static_cast<int32_t>(x.dim(2)),
                         .width = static_cast<int32_t>(x.dim(3)),
                         .padding = padding == "zeros"    ? Padding::zeros
                                    : padding == "border" ? Padding::border
                                                          : Padding::reflection,
                         .takes_nearest = attributes.text("mode") == "nearest",
                         .aligns_corners = attributes.flag("align_corners")};
  const Shape planes = x.strides();
  const Shape points = node.input(1).strides();
  MI_ASSIGN(job.walk, walk_of<2>(node.output().shape(), {Shape{planes[0], planes[1], 0, 0},
                                                         Shape{points[0], 0, points[1], 2}}));
  launch_grid_sampling(job, StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.operators = "GridSample", .lower = lower_grid_sample});

Status lower_byte_lookup(Step& step) {
  const Node& node = step.node();
  const std::span<const int64_t> entries = node.attributes().integers("table");
  const std::vector<uint8_t> table(entries.begin(), entries.end());
  IndexingJob job = {.action = Action::gather,
                     .source = step.table<uint8_t>(table),
                     .destination = step.write(node.output()),
                     .unit_bytes = 1,
                     .turns = 1};
  MI_ASSIGN(job.indices, indices_of(step, node.input(0)));
  job.indices.sizes[0] = static_cast<int32_t>(table.size());
  job.indices.strides[0] = 1;
  MI_ASSIGN(job.walk, walk_of<2>({node.output().size()}, {Shape{0}, Shape{1}}));
  launch_indexing(job, StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.operators = "LookupBytes", .lower = lower_byte_lookup});

/// Input 1, as indices of the `rows` of a table. They lack their fault.
Result<Indices> row_indices(Step& step, int64_t rows) {
  MI_TRY(check_positions(std::max(step.node().output().size(), rows)));
  MI_ASSIGN(Indices indices, indices_of(step, step.node().input(1)));
  indices.sizes[0] = static_cast<int32_t>(rows);
  indices.strides[0] = 1;
  return indices;
}

/// For the operators whose inputs are a table, indices, scales and zero points. The job lacks its
/// fields and its fault.
Result<QuantizedLookupJob> lookup_for(Step& step, int64_t rows, int64_t width, int64_t block_size) {
  const Node& node = step.node();
  MI_TRY(check_positions(std::max(width, block_size)));
  QuantizedLookupJob job = {.scales = step.read(node.input(2)),
                            .blocks = static_cast<int32_t>(ceil_div(width, block_size)),
                            .block_size = Divisor::of(block_size),
                            .width = Divisor::of(width),
                            .panel = Divisor::of(1),
                            .y = step.write<float>(node.output())};
  MI_ASSIGN(job.scale_type, element_of(node.input(2).dtype()));
  if (node.output().dtype() != DataType::float32 || domain_of(job.scale_type) != Domain::float32)
    return unsupported("its kernel does not give {}", node.output().dtype());
  MI_ASSIGN(job.indices, row_indices(step, rows));
  return job;
}

Result<QuantizedLookupJob::Fields> fields_of(Step& step, const Operand& matrix) {
  if (!matrix) return QuantizedLookupJob::Fields{};
  const DataTypeInfo& type = info_of(matrix.dtype());
  if (!is_integer(type.dtype) || type.bytes != 1)
    return unsupported("its kernel does not take {}", type.dtype);
  // A narrower type has a byte for each number.
  const int64_t bits = type.bits == 8 ? step.node().attributes().integer("bits") : 8;
  return QuantizedLookupJob::Fields{step.read<uint8_t>(matrix), static_cast<int32_t>(matrix.dim(1)),
                                    static_cast<int32_t>(bits),
                                    type.family == TypeFamily::signed_integer};
}

Status lower_quantized_gather(Step& step) {
  const Node& node = step.node();
  const Operand& table = node.input(0);
  if (table.rank() != 2 || axis_of(node, "gather_axis") != 0 ||
      axis_of(node, "quantize_axis") != 1 || node.input(2).dim(0) != table.dim(0))
    return unsupported("its kernel takes the rows of a matrix, with blocks along them");
  const int64_t width = node.output().dim(-1);
  const int64_t block_size = node.attributes().integer("block_size");
  MI_ASSIGN(QuantizedLookupJob job,
            lookup_for(step, table.dim(0), width, block_size != 0 ? block_size : width));
  MI_ASSIGN(job.table, fields_of(step, table));
  MI_ASSIGN(job.zero_points, fields_of(step, node.input(3)));
  job.default_zero_point = table.dtype() == DataType::uint8 ? 1 << (job.table.bits - 1) : 0;
  launch_quantized_lookup(job, StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.operators = "com.microsoft.GatherBlockQuantized",
                  .lower = lower_quantized_gather});

/// The table is the packed weight of a LinearBlockwise, whose columns are the embeddings.
Status lower_blockwise_gather(Step& step) {
  const Node& node = step.node();
  const Attributes& attributes = node.attributes();
  const auto bits = static_cast<int32_t>(attributes.integer("bits"));
  MI_ASSIGN(QuantizedLookupJob job,
            lookup_for(step, attributes.integer("output_channels"),
                       attributes.integer("input_channels"), attributes.integer("block_size")));
  const auto row_bytes = static_cast<int32_t>(node.input(0).dim(1) * sizeof(uint32_t));
  job.table = {step.read<uint8_t>(node.input(0)), row_bytes, bits};
  job.zero_points = {step.read<uint8_t>(node.input(3)), job.blocks, 8};
  job.default_zero_point = 1 << (bits - 1);
  job.panel = Divisor::of(kernels::panel_width);
  if (!attributes.flag("zeros_outside")) job.indices.fault = index_fault(step, node);
  launch_quantized_lookup(job, StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.operators = "GatherBlockwise", .lower = lower_blockwise_gather});

Status lower_panel_gather(Step& step) {
  const Node& node = step.node();
  const Operand& weight = node.input(0);
  MI_ASSIGN(const Indices indices, row_indices(step, node.attributes().integer("output_channels")));
  ColumnLookupJob job = {
      .weight = step.read(weight),
      .length = static_cast<int32_t>(weight.size() / weight.dim(0) / kernels::panel_width),
      .width = Divisor::of(node.output().dim(-1)),
      .panel = Divisor::of(kernels::panel_width),
      .indices = indices,
      .y = step.write<float>(node.output())};
  MI_ASSIGN(job.type, element_of(weight.dtype()));
  const bool has_pairs = job.type == Element::bfloat16 && weight.shape().rank() > 3;
  if (job.type != Element::float32 && !has_pairs)
    return unsupported("its kernel does not take panels of {}", weight.dtype());
  job.indices.fault = index_fault(step, node);
  launch_column_lookup(job, StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.operators = "GatherPanels", .lower = lower_panel_gather});

}  // namespace
}  // namespace mi::cuda
