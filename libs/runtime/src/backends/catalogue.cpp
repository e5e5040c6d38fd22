#include "mi/runtime/backend.h"

#include <algorithm>

#include "mi/core/cpu.h"
#include "mi/core/module.h"
#include "mi/core/names.h"
#include "mi/core/version.h"

namespace mi {
namespace {

struct CatalogueEntry {
  std::string_view name;
  /// A kind of CPU for a built-in backend, or the library that a module is built with.
  std::string_view needs;
  /// Empty for a built-in backend.
  std::string_view module = {};
  bool has_device = false;
};

constexpr CatalogueEntry catalogue[] = {
    {"cpu", "any CPU"},
    {"avx2", "an x86-64 CPU with AVX2 and FMA"},
    {"avx512", "an x86-64 CPU with AVX-512 F, BW, DQ and VL"},
    {"neon", "a 64-bit Arm CPU"},
    {"onednn", "oneDNN", "onednn"},
    {"blas", "OpenBLAS", "blas"},
    {"cuda", "the CUDA toolkit", "cuda", true},
    {"cublas", "the CUDA toolkit", "cuda", true},
};

class BuiltInBackend final : public Backend {
 public:
  explicit BuiltInBackend(const kernels::KernelSet& kernels) : kernels_(kernels) {}

  std::string_view name() const override { return kernels_.name(); }
  const kernels::KernelSet& kernels() const override { return kernels_; }
  bool is_built_in() const override { return true; }

 private:
  const kernels::KernelSet& kernels_;
};

template <class Module>
Result<const Module*> module_of(const CatalogueEntry& entry, const char* entry_point) {
  const auto module = load_module<const Module*()>(std::string(entry.module), entry_point);
  if (!module.ok()) return unsupported("{} (it needs {})", module.status().message(), entry.needs);
  return (*module)();
}

/// An error gives only the reason.
Result<std::shared_ptr<const Backend>> open_entry(const CatalogueEntry& entry, int threads,
                                                  int device) {
  if (entry.has_device) {
    MI_ASSIGN(const DeviceModule* const module, module_of<DeviceModule>(entry, "mi_device_v2"));
    return module->open(entry.name, device);
  }
  if (!entry.module.empty()) {
    MI_ASSIGN(const BackendModule* const module, module_of<BackendModule>(entry, "mi_backend_v3"));
    return module->open(threads > 0 ? std::min(threads, ThreadPool::max_threads)
                                    : available_cpus());
  }
  for (const kernels::KernelSet* kernels : kernels::available_kernel_sets()) {
    if (kernels->name() == entry.name) return built_in_backend(*kernels);
  }
  return unsupported("it needs {}", entry.needs);
}

}  // namespace

std::string Backend::version() const { return fmt::format("mini-infer {}", mi::version()); }

std::shared_ptr<const Backend> built_in_backend(const kernels::KernelSet& kernels) {
  return std::make_shared<BuiltInBackend>(kernels);
}

Result<std::shared_ptr<const Backend>> open_backend(std::string_view name, int threads,
                                                    int device) {
  if (name == "auto") return built_in_backend(*kernels::available_kernel_sets().front());
  std::vector<std::string> known = {"auto"};
  for (const CatalogueEntry& entry : catalogue) {
    if (entry.name == name) {
      return open_entry(entry, threads, device).context("backend \"{}\" is unavailable", name);
    }
    known.emplace_back(entry.name);
  }
  return unknown_name("backend", name, known);
}

std::vector<BackendInfo> list_backends() {
  std::vector<BackendInfo> list;
  for (const CatalogueEntry& entry : catalogue) {
    const Result<std::shared_ptr<const Backend>> backend = open_entry(entry, 1, 0);
    list.push_back({std::string(entry.name), backend.ok(),
                    backend.ok() ? (*backend)->version() : backend.status().message()});
  }
  return list;
}

}  // namespace mi
