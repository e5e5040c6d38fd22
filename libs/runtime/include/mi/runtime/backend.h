#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "mi/ops/operator.h"
#include "mi/runtime/gemm_provider.h"
#include "mi/runtime/plan.h"

namespace mi {

namespace device {
class Device;
}

struct BackendStep {
  StepKind kind = StepKind::compute;
  std::function<Status(Call& call)> run;
};

/// A node that a backend has taken on, with its weights in the backend's own form. It is shared by
/// all sessions of an engine.
class CompiledNode {
 public:
  virtual ~CompiledNode() = default;

  /// The steps for one session and one set of types and shapes; the tensors have no elements yet.
  /// No steps leave the node to the built-in kernels. The steps must allow for
  /// `Traits::overwrites`.
  virtual Result<std::vector<BackendStep>> bind(const Operands& operands) const = 0;
};

/// Where an engine's arithmetic runs: a built-in kernel set, or a vendor's library or a device
/// above one.
class Backend : public GemmProvider {
 public:
  virtual std::string_view name() const = 0;

  /// Its library's name and release, and whatever else decides its speed.
  virtual std::string version() const;

  /// Runs every node that `compile` does not take.
  virtual const kernels::KernelSet& kernels() const = 0;

  /// Whether `kernels` are all that it has.
  virtual bool is_built_in() const { return false; }

  /// Null leaves the node to `kernels`. The node's attributes and constants outlive the result.
  virtual Result<std::unique_ptr<CompiledNode>> compile(const Operator& /*op*/,
                                                        const Preparation& /*node*/) const {
    return std::unique_ptr<CompiledNode>();
  }

  /// Null on a CPU. A device is offered every node at binding, and `compile` has no part in that.
  virtual const device::Device* device() const { return nullptr; }

  /// Unless they are overridden, the one routine is that of `kernels()`.
  Result<GemmRoutines> gemm_routines(const GemmShape& shape,
                                     const float* constant_b) const override;
  Result<GemmRoutines> narrow_gemm_routines(const GemmShape& shape,
                                            const NarrowOperands& operands) const override;
};

/// A backend that runs everything on `kernels`.
std::shared_ptr<const Backend> built_in_backend(const kernels::KernelSet& kernels);

/// Opens a backend by name; "auto" is the fastest built-in one. An unknown name is a usage error,
/// and one that cannot run here is unsupported, with the reason. Only a backend that runs on a GPU
/// looks at `device`.
Result<std::shared_ptr<const Backend>> open_backend(std::string_view name, int threads,
                                                    int device = 0);

struct BackendInfo {
  std::string name;
  bool available = false;
  /// Its version, or why it is unavailable.
  std::string detail;
};

/// Every backend there is, the built-in ones first. This loads the vendors' libraries.
std::vector<BackendInfo> list_backends();

/// What a vendor's module, NAME.so, gives `open_backend`. `threads` is positive.
struct BackendModule {
  Result<std::shared_ptr<const Backend>> (*open)(int threads);
};

/// The same for a module whose backends run on a device.
struct DeviceModule {
  Result<std::shared_ptr<const Backend>> (*open)(std::string_view name, int device);
};

}  // namespace mi

/// Defines the entry point of a backend's module. Its number changes with the classes above.
#define MI_BACKEND_MODULE(open)                           \
  extern "C" const ::mi::BackendModule* mi_backend_v3() { \
    static constexpr ::mi::BackendModule module = {open}; \
    return &module;                                       \
  }

#define MI_DEVICE_MODULE(open)                           \
  extern "C" const ::mi::DeviceModule* mi_device_v2() {  \
    static constexpr ::mi::DeviceModule module = {open}; \
    return &module;                                      \
  }
