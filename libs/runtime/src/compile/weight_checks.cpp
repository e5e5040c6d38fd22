#include "compile/weight_checks.h"

#include <array>

#include "compile/program.h"

namespace mi {
namespace {

/// A smaller table is hashed whole in microseconds, and its lookups then cost nothing more.
constexpr int64_t least_table_size = 1 << 20;
/// Checking a shorter row would take longer than copying it.
constexpr int64_t least_row_size = 64;

/// Null unless the program reads the value where it lies in a file with checksums.
const StoredWeight* stored_weight(const Program& program, ValueId id) {
  if (!id || !program.graph.value(id).constant) return nullptr;
  const StoredWeight* const weight = program.graph.value(id).constant->stored();
  const bool is_read = weight && program.constants[id.index].data() == weight->unchecked.data();
  return is_read ? weight : nullptr;
}

bool looks_up_rows(const Instruction& instruction, const Tensor& table) {
  if (!instruction.op->traits.looks_up || table.byte_size() < least_table_size) return false;
  const int64_t axis = instruction.node->attributes.integer("axis");
  return (axis == 0 || axis == -table.rank()) && table.byte_size() / table.dim(0) >= least_row_size;
}

template <class Index>
Status check_rows_at(const StoredWeight& table, std::span<const Index> indices, ThreadPool& pool) {
  const int64_t count = table.unchecked.dim(0);
  const int64_t row_size = table.unchecked.byte_size() / count;
  std::array<WeightGuard::Bytes, 256> rows;
  size_t waiting = 0;
  for (const int64_t index : indices) {
    if (index < -count || index >= count) continue;
    rows[waiting++] =
        table.bytes().subspan((index < 0 ? index + count : index) * row_size, row_size);
    if (waiting < rows.size()) continue;
    MI_TRY(table.guard->check(rows, pool));
    waiting = 0;
  }
  return table.guard->check(std::span(rows).first(waiting), pool);
}

}  // namespace

void WeightChecks::plan(Program& program) {
  std::vector<bool> is_read_whole(program.constants.size());
  for (const ValueId output : program.graph.outputs()) {
    is_read_whole[output.index] = true;
  }
  for (Instruction& instruction : program.instructions) {
    const std::vector<ValueId>& inputs = instruction.node->inputs;
    const StoredWeight* const first = inputs.empty() ? nullptr : stored_weight(program, inputs[0]);
    if (first && looks_up_rows(instruction, first->unchecked)) instruction.table = first;
    for (size_t slot = instruction.table ? 1 : 0; slot < inputs.size(); ++slot) {
      if (inputs[slot]) is_read_whole[inputs[slot].index] = true;
    }
    for (const auto& [name, body] : instruction.bodies) {
      for (const auto& [guard, stretches] : body->checks.guards_) {
        guards_.try_emplace(guard);
      }
      files_.insert(body->checks.files_.begin(), body->checks.files_.end());
    }
  }
  for (const ValueId id : program.graph.values()) {
    if (const StoredWeight* const weight = stored_weight(program, id)) {
      std::vector<WeightGuard::Bytes>& stretches = guards_[weight->guard];
      if (is_read_whole[id.index]) stretches.push_back(weight->bytes());
    } else if (program.graph.value(id).constant) {
      const std::shared_ptr<FileWatch> file = FileWatch::of(program.constants[id.index].data());
      if (file) files_.try_emplace(file->identity(), file);
    }
  }
}

Status WeightChecks::before_run(ThreadPool& pool) const {
  if (has_passed_) return {};
  for (const auto& [guard, stretches] : guards_) {
    MI_TRY(guard->check(stretches, pool));
  }
  has_passed_ = true;
  return {};
}

Status WeightChecks::intact() const {
  for (const auto& [guard, stretches] : guards_) {
    MI_TRY(guard->intact());
  }
  for (const auto& [identity, file] : files_) {
    MI_TRY(file->check());
  }
  return {};
}

Status check_rows(const StoredWeight& table, const Tensor& indices, ThreadPool& pool) {
  const bool are_few = indices.size() < table.unchecked.dim(0);
  if (are_few && indices.dtype() == DataType::int64) {
    return check_rows_at(table, indices.values<int64_t>(), pool);
  }
  if (are_few && indices.dtype() == DataType::int32) {
    return check_rows_at(table, indices.values<int32_t>(), pool);
  }
  return table.guard->check(std::array{table.bytes()}, pool);
}

}  // namespace mi
