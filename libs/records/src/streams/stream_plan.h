#pragma once

#include <memory>
#include <string>
#include <vector>

#include "mi/records/state.h"
#include "mi/records/stream.h"
#include "streams/record.h"

namespace mi {

/// What is the same for every record of a stream.
struct StreamPlan {
  std::string source = "-";
  std::string destination = "-";
  /// Defined if the results make one NumPy array, which this is if there are none.
  Tensor empty_array;
  RecordContents contents;
  /// For each port and optional port, its position among the graph's inputs.
  std::vector<size_t> positions;
  /// For each input of the graph: its fixed, default or first value, if it has one.
  std::vector<Tensor> given;
  std::vector<StateLink> states;
  /// Those that the results show, and that therefore have to be copied out of the session.
  std::vector<StateLink> written_states;
  /// The most records that run as one, where the graph shows them independent.
  int64_t batch = 1;
  /// If not, a batch may change no bit of a result, and no record is waited for.
  bool batch_was_asked = false;
  std::unique_ptr<ResultFormatter> formatter;
};

bool uses_built_in_kernels(const Engine& engine);

/// Checks all that can be checked before a record is read.
Result<StreamPlan> plan_stream(const Engine& engine, const InputOptions& input,
                               const OutputOptions& output, const StreamOptions& options);

}  // namespace mi
