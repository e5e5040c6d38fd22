#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "mi/core/file_watch.h"
#include "mi/graph/stored_weight.h"

namespace mi {

struct Instruction;
struct Program;

/// Keeps a program from giving results from weights that are damaged, or whose file has changed.
/// Weights are checked when the program first runs, which also takes their page faults on all
/// threads. Of a large table that is only looked up, each row is checked when it is first read.
class WeightChecks {
 public:
  /// Finds the program's weights, and sets `Instruction::table`. Its bodies have done so already.
  void plan(Program& program);

  Status before_run(ThreadPool& pool) const;

  /// Whether the results so far are good, those of bodies included; see `WeightGuard::intact`.
  Status intact() const;

 private:
  /// Each guard, with what must be checked before the first run.
  std::map<std::shared_ptr<WeightGuard>, std::vector<WeightGuard::Bytes>> guards_;
  /// The mapped files, such as ONNX's, in which weights lie without a guard. By their identity.
  std::map<const void*, std::shared_ptr<FileWatch>> files_;
  mutable std::atomic<bool> has_passed_ = false;
};

/// Checks the rows of `table` that `indices` name. Indices that are out of range are passed over.
Status check_rows(const StoredWeight& table, const Tensor& indices, ThreadPool& pool);

}  // namespace mi
