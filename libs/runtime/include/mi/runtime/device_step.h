// What a device's lowering sees: nodes with concrete shapes, which it turns into commands.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "mi/core/function_ref.h"
#include "mi/ops/operator.h"
#include "mi/runtime/device_fault.h"
#include "mi/runtime/device_floats.h"

namespace mi::device {

/// Every address that a step is given is a multiple of this.
inline constexpr int64_t alignment = 256;

/// An input or output of a node. It tests false if the node leaves it out.
struct Operand {
  /// For its type and shape only.
  const Tensor* tensor = nullptr;
  /// Never null in an operand that is there; see `contents`.
  const Tensor* known = nullptr;
  /// For a KV cache, the shape of its storage, which has room to spare along one axis.
  const Shape* room = nullptr;
  /// Equal in operands that have the same elements: a value, and any Reshape or other view of it.
  uint32_t elements = 0;
  /// The `Node::position` of the last node that reads those elements. For an output of the model,
  /// it is past all nodes.
  size_t last_reader = 0;
  /// Whether the contents are a constant of the model.
  bool is_weight = false;

  explicit operator bool() const { return tensor != nullptr; }
  DataType dtype() const { return tensor->dtype(); }
  const Shape& shape() const { return tensor->shape(); }
  int rank() const { return tensor->rank(); }
  int64_t dim(int64_t axis) const { return tensor->dim(axis); }
  int64_t size() const { return tensor->size(); }
  int64_t byte_size() const { return tensor->byte_size(); }

  /// The elements on the host, if they are a weight, or were worked out or read by a shape rule.
  /// Null otherwise.
  const Tensor* contents() const { return known != nullptr && known->defined() ? known : nullptr; }

  /// A cache's past input and present output have one address, so only new positions are written.
  bool is_cache() const { return room != nullptr; }
  /// In elements. They are dense unless it is a cache.
  Shape strides() const { return (is_cache() ? *room : shape()).strides(); }
};

inline constexpr Operand no_operand = {};

/// Its operands have their own types, even where the CPU would convert them for the operator.
struct Node {
  const Operator* op = nullptr;
  const Attributes* settings = nullptr;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// Rises in the order of execution, with gaps.
  size_t position = 0;

  const Attributes& attributes() const { return *settings; }
  const Operand& input(size_t slot) const {
    return slot < inputs.size() ? inputs[slot] : no_operand;
  }
  const Operand& output(size_t slot = 0) const {
    return slot < outputs.size() ? outputs[slot] : no_operand;
  }
};

inline bool uses_cache(const Node& node) {
  return std::ranges::any_of(node.inputs, &Operand::is_cache) ||
         std::ranges::any_of(node.outputs, &Operand::is_cache);
}

/// All that a decoder's step takes from those of its nodes that use a KV cache, in so far as it can
/// change with their shapes. With it, a token costs the host no lowering.
struct Growth {
  /// The contents of the step's first table.
  std::array<int32_t, 4> lengths;
  /// While these stay the same, so do the step's commands.
  std::array<int64_t, 16> sizes;
};

/// Nodes that run one after the other. Views between them are left out.
using Row = std::span<const Node>;

/// Whether something after the row reads an output of one of its nodes.
inline bool is_read_after(const Operand& output, Row row) {
  return output && output.last_reader > row.back().position;
}

struct Extent {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  bool operator==(const Extent&) const = default;
};

struct LaunchShape {
  Extent blocks;
  Extent threads;
  /// Dynamic shared memory. The queue asks for more than the default limit where that is needed.
  uint32_t shared_bytes = 0;
  /// How many neighbouring blocks run together.
  uint32_t cluster = 1;
  /// Over the first level of cache, where the two share their memory.
  bool prefers_shared_memory = false;

  bool operator==(const LaunchShape&) const = default;
};

/// A vendor's library, which each queue opens before the first command that calls it.
struct Library {
  /// Gives a handle whose calls go to `stream`, and allocate nothing.
  Result<std::shared_ptr<void>> (*open)(void* stream);
};

struct Properties {
  int multiprocessors = 0;
  /// The most that one block can have.
  int64_t shared_bytes = 0;
  /// The vendor's number for the architecture: 90 for CUDA's compute capability 9.0.
  int architecture = 0;
  /// Whether every matrix product is to run on the vendor's library.
  bool prefers_library = false;
};

/// Collects the commands of one step of a plan.
///
/// A lowering is a pure function of this object, and is called several times. The first call is a
/// trial with made-up addresses: it finds out whether the device can run the nodes, and what memory
/// they need. The lowering is called again whenever an address or a shape changes, as it does for
/// each token of a decoder. Launches that come out different are then changed in the captured
/// graph, so a lowering need not know which lengths grow. Only another number of launches, or
/// another call of a library, needs a new capture.
///
/// Only operands whose address is asked for get memory on the device. No output shares memory with
/// an input, unless they are a cache. No lowering is called if all outputs are empty. A function
/// here that fails makes the whole step fail afterwards, so a lowering has nothing to check.
class Step {
 public:
  using Bytes = std::span<const std::byte>;
  using Repack = FunctionRef<void(const void* source, void* destination)>;
  using Explanation = std::function<Status(int64_t first, int64_t second)>;

  virtual ~Step() = default;

  /// One node, or those of a fusion. A fusion must write each output that `is_read_after` them.
  virtual Row nodes() const = 0;
  const Node& node() const { return nodes().front(); }

  virtual const Properties& device() const = 0;

  /// Device addresses. They are null for an operand that is left out or empty.
  template <class T = void>
  const T* read(const Operand& input) {
    return static_cast<const T*>(address(input, false));
  }
  template <class T = void>
  T* write(const Operand& output) {
    return static_cast<T*>(address(output, true));
  }

  /// The same, for a kernel that takes a float32 operand in either form. Elements in the arena may
  /// be narrow if all steps ask for them this way; `multiplies_in_bfloat16` says which are. Nothing
  /// is narrow in the first trial, and the lowering must not decline what turns out to be.
  Floats read_floats(const Operand& input) { return floats(input, false); }
  Floats write_floats(const Operand& output) { return floats(output, true); }

  /// Says that the step is a product in reduced precision. Its input is narrow if only such steps
  /// read it. Its output is narrow unless it adds a residual that is not, such as a mask.
  virtual void multiplies_in_bfloat16(const Operand& input, const Operand& residual) = 0;

  /// Uninitialised memory for the commands of this step.
  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(scratch_bytes(count * static_cast<int64_t>(sizeof(T))));
  }

  /// A copy of `values` on the device, which belongs to this step. A length that is passed this way
  /// can change without a change to any launch. Kernels may write to it if they restore it, as with
  /// the counters of a split sum.
  template <class T>
  T* table(std::span<const T> values) {
    static_assert(std::is_trivially_copyable_v<T>);
    return static_cast<T*>(table_bytes(std::as_bytes(values)));
  }

  /// The input in another layout, of `bytes` bytes, which the launches in `repack` make. For a
  /// weight they run once, and `repack` may add nothing but launches. The result is then kept under
  /// the name `form`, which must tell all that it depends on beside the node's weights. For any
  /// other input the launches are part of the step.
  virtual const void* repacked(const Operand& input, std::string_view form, int64_t bytes,
                               Repack repack) = 0;

  /// The same, made on the host. Needs an input that has `contents`.
  virtual const void* derived(const Operand& input, std::string_view form,
                              FunctionRef<Result<Tensor>()> make) = 0;

  /// If a kernel raises it, the run fails with the name of `node` and the error from `explain`.
  virtual FaultSlot fault(const Node& node, Explanation explain) = 0;

  /// `kernel` takes one parameter, by value.
  template <class Parameters>
  void launch(const void* kernel, const LaunchShape& shape, const Parameters& parameters) {
    static_assert(std::is_trivially_copyable_v<Parameters>);
    add_launch(kernel, shape, std::as_bytes(std::span(&parameters, 1)));
  }

  virtual void add_launch(const void* kernel, const LaunchShape& shape, Bytes parameters) = 0;

  /// Has `function` called with the library's handle when the step is queued or captured.
  template <class Parameters>
  void call(const Library& library, Status (*function)(void* handle, const void* parameters),
            const Parameters& parameters) {
    static_assert(std::is_trivially_copyable_v<Parameters>);
    add_call(library, function, std::as_bytes(std::span(&parameters, 1)));
  }

  /// Both addresses are on the device.
  virtual void copy(void* destination, const void* source, int64_t bytes) = 0;
  virtual void zero(void* destination, int64_t bytes) = 0;

 protected:
  virtual void* address(const Operand& operand, bool is_written) = 0;
  virtual Floats floats(const Operand& operand, bool is_written) = 0;
  virtual void* scratch_bytes(int64_t bytes) = 0;
  virtual void* table_bytes(Bytes contents) = 0;
  virtual void add_call(const Library& library, Status (*function)(void*, const void*),
                        Bytes parameters) = 0;
};

}  // namespace mi::device
