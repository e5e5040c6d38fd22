#include "mi/runtime/plan.h"

namespace mi {

std::string_view to_string(StepKind kind) {
  switch (kind) {
    case StepKind::compute: return "compute";
    case StepKind::upload: return "upload";
    case StepKind::download: return "download";
    case StepKind::copy: return "copy";
    case StepKind::fill: return "fill";
    case StepKind::callback: return "callback";
    case StepKind::record: return "record";
    case StepKind::wait: return "wait";
    case StepKind::empty: return "empty";
    case StepKind::allocate: return "allocate";
    case StepKind::free: return "free";
    case StepKind::child: return "child";
  }
  return "";
}

}  // namespace mi
