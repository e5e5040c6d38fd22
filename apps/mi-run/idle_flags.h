#pragma once

#include <atomic>

#include "request.h"

namespace mi::run {

/// Finds the flags that have had no effect, because nothing that was read or written is of a format
/// that they apply to.
class IdleFlags {
 public:
  /// From now on the request's inputs report their formats to this object.
  explicit IdleFlags(Request& request);

  void warn(const cli::Flags& flags) const;

 private:
  const Request& request_;
  /// A bit for each format that was read.
  std::atomic<unsigned> formats_ = 0;
};

}  // namespace mi::run
