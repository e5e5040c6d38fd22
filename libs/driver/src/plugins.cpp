#include "mi/driver/plugins.h"

#include <dlfcn.h>

#include <map>

#include "mi/core/file_roles.h"
#include "mi/importers/onnx_operator.h"
#include "mi/ops/operator.h"

namespace mi {
namespace {

/// Checks a library that has just put its operators in front of `former`.
Status check_plugin(void* library, const Registration<Operator>* former) {
  const auto version = reinterpret_cast<int (*)()>(dlsym(library, "mi_plugin_version"));
  if (version == nullptr) return invalid("it is no plugin: one includes <mi/plugin.h>");
  if (version() != plugin_version) {
    return unsupported("it was built for another release of mini-infer; build it again");
  }
  for (const auto* added = operator_registry(); added != former; added = added->next) {
    const Operator& op = added->entry;
    if (op.infer == nullptr || op.forward == nullptr) {
      return invalid("its operator \"{}\" lacks infer or forward", op.name);
    }
    for (const auto* other = added->next; other != nullptr; other = other->next) {
      if (other->entry.name != op.name) continue;
      return invalid("there is an operator \"{}\" already; give the plugin's a domain of its own",
                     op.name);
    }
  }
  return {};
}

}  // namespace

Status load_plugin(const std::string& path) {
  const Registration<Operator>* const operators = operator_registry();
  const Registration<OnnxOperator>* const importers = onnx_operator_registry();
  // Without a slash, the loader would search the system's folders.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  MI_TRY(declare_input(file));
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return invalid("cannot load {}", dlerror());

  // A library registers only the first time that it is opened, so its verdict has to last.
  static std::map<void*, Status> verdicts;
  if (!verdicts.contains(library)) verdicts[library] = check_plugin(library, operators);
  if (!verdicts[library].ok()) {
    operator_registry() = operators;
    onnx_operator_registry() = importers;
  }
  return verdicts[library].context("{}", path);
}

}  // namespace mi
