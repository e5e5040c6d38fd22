#pragma once

#include <cstdio>
#include <memory>
#include <span>

#include "mi/core/function_ref.h"
#include "mi/records/results.h"

namespace mi {

/// The kept fields of the bad records that come before a table's first result, and so before its
/// columns are known. They wait in a temporary file, since there may be any number of them.
class HeldFailures {
 public:
  bool empty() const { return count_ == 0; }

  /// Each record must have fields of the same names.
  Status hold(std::span<const KeptField> kept);

  /// The fields of one of the records, for their names.
  std::span<const KeptField> fields() const { return fields_; }

  /// Gives each record's fields in order, and forgets them.
  Status release(FunctionRef<Status(std::span<const KeptField>)> visit);

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::unique_ptr<std::FILE, Closer> file_;
  std::vector<KeptField> fields_;
  int64_t count_ = 0;
};

}  // namespace mi
