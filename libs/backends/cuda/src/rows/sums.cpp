// Additions, look-ups in tables and concatenations of rows, and the LayerNorm or RMSNorm of the
// result, as one launch. This takes a residual addition, and a transformer's embeddings.
#include <algorithm>
#include <map>

#include "arrays/operands.h"
#include "arrays/walks.h"
#include "rows/normalizations.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

/// A Gather and a Cast for each addend, and the additions.
constexpr size_t most_nodes_of_a_sum = 3 * NormalizationJob::most_addends - 1;

/// Rows that repeat to fill the sum: those of an operand, or those that a Gather takes from it.
struct Addend {
  const Operand* rows;
  const Node* gather = nullptr;
  /// Or it is one input of a Concat, and has zeros in place of the others.
  const Node* concat = nullptr;
  int64_t first = 0;
};

using Addends = std::vector<Addend>;

bool is_part_of_sum(const Node& node) {
  return node.op->name == "Add" || node.op->name == "Gather" || node.op->name == "Cast" ||
         node.op->name == "Concat";
}

/// Follows nodes whose outputs are sums of rows of one length. The last has `size` elements.
class Sums {
 public:
  explicit Sums(int64_t length, int64_t size) : length_(length), size_(size) {}

  /// False if the node's output is no such sum.
  bool follow(const Node& node) {
    Addends addends = node.op->name == "Add"      ? added(node)
                      : node.op->name == "Gather" ? gathered(node)
                      : node.op->name == "Concat" ? joined(node)
                                                  : widened(node);
    if (addends.empty() || addends.size() > NormalizationJob::most_addends) return false;
    sums_[node.output().elements] = std::move(addends);
    return true;
  }

  bool makes(const Operand& operand) const { return operand && sums_.contains(operand.elements); }

  Addends addends_of(const Operand& operand) const {
    return makes(operand) ? sums_.at(operand.elements) : Addends{{&operand}};
  }

 private:
  Addends added(const Node& add) const {
    Addends all;
    for (const Operand& input : add.inputs) {
      if (input.dtype() != DataType::float32 || input.size() == 0 || input.size() % length_ != 0 ||
          !is_tail_of(input, add.output().shape()))
        return {};
      std::ranges::copy(addends_of(input), std::back_inserter(all));
    }
    return all;
  }

  Addends gathered(const Node& gather) const {
    const Operand& table = gather.input(0);
    const bool has_floats =
        table.dtype() == DataType::float32 || table.dtype() == DataType::bfloat16;
    const bool fits = has_floats && !makes(table) && table.rank() == 2 && axis_of(gather) == 0 &&
                      table.dim(1) == length_ && table.size() > 0 && table.size() <= most_positions;
    return fits ? Addends{{&table, &gather}} : Addends();
  }

  Addends joined(const Node& concat) const {
    const Operand& whole = concat.output();
    if (whole.dtype() != DataType::float32 || whole.size() != size_ || whole.dim(-1) != length_ ||
        axis_of(concat) != whole.rank() - 2)
      return {};
    Addends pieces;
    int64_t first = 0;
    for (const Operand& piece : concat.inputs) {
      if (!piece || makes(piece) || piece.size() == 0 || piece.rank() != whole.rank()) return {};
      pieces.push_back({.rows = &piece, .concat = &concat, .first = first});
      first += piece.dim(-2);
    }
    return pieces;
  }

  Addends widened(const Node& cast) const {
    const bool fits = makes(cast.input(0)) && cast.output().dtype() == DataType::float32;
    return fits ? addends_of(cast.input(0)) : Addends();
  }

  int64_t length_;
  int64_t size_;
  /// By `Operand::elements`.
  std::map<uint32_t, Addends> sums_;
};

/// Of the input of the row's last node, a norm. Empty unless the nodes before it only make that.
Addends addends_of_norm(Row row) {
  const Node& norm = row.back();
  const Node& last = row[row.size() - 2];
  if (!normalizes_rows_of(norm, last.output())) return {};
  Sums sums(row_length(norm), last.output().size());
  for (const Node& node : row.first(row.size() - 1)) {
    if (!sums.follow(node) || (&node != &last && is_read_after(node.output(), row))) return {};
  }
  if (sums.makes(norm.input(1)) || sums.makes(norm.input(2))) return {};
  return sums.addends_of(last.output());
}

size_t match_sum_and_norm(Row row) {
  const Row start = row.first(std::min(row.size() - 1, most_nodes_of_a_sum));
  const size_t count = std::ranges::find_if_not(start, is_part_of_sum) - start.begin();
  return count > 0 && !addends_of_norm(row.first(count + 1)).empty() ? count + 1 : 0;
}

Result<NormalizationJob::Addend> describe(Step& step, const Addend& addend, int32_t length) {
  const Operand& rows = *addend.rows;
  if (addend.concat != nullptr) {
    return NormalizationJob::Addend{
        read_rows(step, rows), Divisor::of(addend.concat->output().dim(-2)),
        static_cast<int32_t>(rows.dim(-2)), static_cast<int32_t>(addend.first)};
  }
  if (addend.gather == nullptr)
    return NormalizationJob::Addend{read_rows(step, rows), Divisor::of(rows.size() / length)};
  const Operand& indices = addend.gather->input(1);
  MI_ASSIGN(const Element type, element_of(indices.dtype()));
  device::Floats table = step.read_floats(rows);
  table.is_narrow |= rows.dtype() == DataType::bfloat16;
  return NormalizationJob::Addend{.rows = table,
                                  .period = Divisor::of(indices.size()),
                                  .indices = {.data = step.read(indices),
                                              .type = type,
                                              .count = static_cast<int32_t>(indices.size()),
                                              .tuple = 1,
                                              .sizes = {static_cast<int32_t>(rows.dim(0))},
                                              .strides = {1},
                                              .fault = index_fault(step, *addend.gather)}};
}

Status lower_sum_and_norm(Step& step) {
  const Row row = step.nodes();
  NormalizationJob job = normalization_job(step, row.back());
  for (const Addend& addend : addends_of_norm(row)) {
    MI_ASSIGN(job.addends[job.addend_count], describe(step, addend, job.length));
    ++job.addend_count;
  }
  const Operand& sum = row[row.size() - 2].output();
  if (is_read_after(sum, row)) job.sum = step.write<float>(sum);
  launch_normalization(job, StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.match = match_sum_and_norm, .lower = lower_sum_and_norm});

}  // namespace
}  // namespace mi::cuda
