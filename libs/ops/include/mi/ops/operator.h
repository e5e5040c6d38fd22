#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "mi/core/registration.h"
#include "mi/ops/batching.h"
#include "mi/ops/call.h"
#include "mi/ops/inference.h"

namespace mi {

/// For the built-in operators only: its header is not installed.
struct KernelForm;

/// `count` neighbouring outputs are as many neighbouring inputs, each with more appended.
struct Appending {
  size_t count = 0;
  size_t first_input = 0;
  size_t first_output = 0;
  /// The axis that grows. Nothing stands for the attribute "axis".
  std::optional<int64_t> axis = std::nullopt;
};

/// What the passes and the planner may assume about an operator.
struct Traits {
  /// Output 0 is input 0's bytes under another shape, so a plan needs no step for it.
  bool view = false;
  /// Each output element depends only on the input elements that broadcast to its position, and
  /// `forward` works when output 0 is the same memory as an input of its type and size.
  bool elementwise = false;
  /// The one input that may be the same memory as output 0, if it has its type and size.
  int overwrites = -1;
  /// The outputs hold only copies of elements of the inputs that share their type variable.
  /// Inference then follows symbolic sizes through the operator by running it.
  bool rearranges = false;
  /// The outputs' shapes depend on computed data: `forward` calls `Call::allocate_output`.
  bool sizes_outputs = false;
  /// The rule also runs while the rank or element type of an input is not known.
  bool accepts_unknown = false;
  /// Two runs may differ, so it is never folded or merged with its twin.
  bool impure = false;
  /// Made by the passes: no source format has an operator of this name.
  bool internal = false;
  /// Of input 0, it reads only the slices along its attribute "axis" that input 1 names.
  bool looks_up = false;
  /// It reads the shape of its input, and none of the elements.
  bool measures = false;
  /// It looks for NaN in input 0, so a model that has it may expect missing values.
  bool finds_nan = false;
  /// The output is the columns of input 0 that input 1 names.
  bool picks_columns = false;
  /// How it treats the batch axis. A view or an element-wise operator needs no rule. Any other
  /// operator without one makes the records of a stream run one at a time.
  batching::Rule batch = {};

  // The rest is for the built-in operators only.

  /// The inputs that `forward` can extend in place when they are KV caches (see caches.h).
  Appending appends = {};
  /// `forward` takes KV caches of four axes as its keys and values, which are inputs 1 and 2.
  bool reads_caches = false;
  /// Null if fused steps cannot compute it.
  const KernelForm* kernel_form = nullptr;
};

/// What `Operator::prepare` sees of a node.
struct Preparation {
  const Attributes& attributes;
  /// One for each input; undefined where the input is not a constant.
  std::span<const Tensor> constants;
};

/// Whatever `prepare` made. `forward` gets it back from `Call::prepared`.
using Prepared = std::shared_ptr<const void>;

/// The whole definition of an operator.
struct Operator {
  std::string_view name;

  /// "(x: T, axes: int64?) -> (y: T)". A type is a variable from `types`, a data type, `any`, or
  /// for an output `@attribute`. `?` marks an optional one and `...` any number, which may have
  /// gaps only if written `...?`. The rule sets the type of an output that this leaves open.
  std::string_view signature;

  /// "T: float32 int64; U: any" lists the types that `forward` is written for. Another type is
  /// widened to the first that holds it (float16 to float32, int32 to int64), and the outputs are
  /// narrowed again; the same goes for a data type in the signature. "+uint8" admits a type by
  /// conversion to the first one listed. `any` takes every type as it is, and `tensor` every type
  /// but containers.
  std::string_view types;

  /// "axis: int = -1; pads: ints?; to: type; mode: string = edge|wrap; side: string in left|right".
  /// The kinds are those of `kind_of`, and `type`, an int that numbers a `DataType`. An attribute
  /// with neither `?` nor a default is required. Of a string's choices after `=`, the first is the
  /// default. A list's default is written "1,1".
  std::string_view attributes;

  /// The shape rule. It runs on symbolic sizes at import and on numbers at binding, and must refuse
  /// every shape and attribute that `forward` cannot handle.
  Status (*infer)(Inference& node);

  /// Fills the outputs, which have the rule's shapes and arbitrary contents. It is not called when
  /// they are all empty. It takes temporary memory from `Call::scratch`, not from the heap.
  Status (*forward)(Call& call);

  /// Optional work on attributes and constants, done once for a model after the rule has run.
  Result<Prepared> (*prepare)(const Preparation& node) = nullptr;

  Traits traits;
};

/// Null if there is none of that name.
const Operator* find_operator(std::string_view name);

/// The traits of the operator of that name. If there is none, no trait is set.
const Traits& traits_of(std::string_view name);

/// In order of name.
std::vector<const Operator*> all_operators();

/// The head of the list that `MI_REGISTER_OPERATOR` adds to.
const Registration<Operator>*& operator_registry();

}  // namespace mi

/// Registers the `Operator` that the argument initialises.
#define MI_REGISTER_OPERATOR(...) \
  MI_REGISTER(::mi::Operator, ::mi::operator_registry(), __VA_ARGS__)
