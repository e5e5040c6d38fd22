#pragma once

#include "mi/core/file.h"
#include "mi/graph/graph.h"

namespace mi {

/// The bytes that a value takes if the one axis that its type may leave open has size 1.
Result<int64_t> raw_record_size(const Value& port);

/// The tensor for `port` whose elements `bytes` are. It may borrow them.
Result<Tensor> read_raw(const SharedBytes& bytes, const Value& port);

}  // namespace mi
