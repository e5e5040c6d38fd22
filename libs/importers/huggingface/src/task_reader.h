#pragma once

#include <string_view>

#include "folder.h"
#include "mi/core/registration.h"

// Each kind of job has a file that registers a `TaskReader`. It records, once, all that the job
// would otherwise have to guess: the roles of the inputs, and the folder's defaults.
namespace mi::huggingface {

/// How well a folder suits a reader. The best fit gets the folder.
enum class Fit {
  none,
  /// It takes this kind of input, so the reader can try if the user asks for its task.
  if_asked,
  /// Nothing names the task, but this one is the usual one for such a folder.
  guess,
  /// The configuration names the architecture.
  architecture,
  /// A file says what the model is for, whatever its architecture, as modules.json does.
  purpose,
};

struct TaskReader {
  /// These two become the settings "task" and "input", which choose the job. The input is "text",
  /// "image" or "sound".
  std::string_view task;
  std::string_view input;
  Fit (*fit)(const Folder& folder);
  /// Gives inferred graphs that are not rewritten, the main one first. The driver optimises them.
  Result<ModelBundle> (*read)(const Folder& folder);
};

/// The head of the list that `MI_REGISTER_TASK_READER` adds to.
const Registration<TaskReader>*& task_reader_registry();

// What the readers share.

/// Whether the folder has a tokenizer, and nothing that prepares images or sound.
bool takes_text(const Folder& folder);

bool has_tokenizer(const Folder& folder);

/// Compiles the tokenizer into the asset "tokenizer".
Status add_tokenizer(const Folder& folder, ModelBundle& bundle);

/// Keeps the configuration's "id2label", if it has one, as the graph's metadata "labels".
Status add_labels(const Folder& folder, Graph& graph);

/// Zero if it is not known.
inline size_t rank_of(const Value& value) {
  return value.type.shape ? value.type.shape->size() : 0;
}

}  // namespace mi::huggingface

/// Registers the `TaskReader` that the argument initialises.
#define MI_REGISTER_TASK_READER(...) \
  MI_REGISTER(::mi::huggingface::TaskReader, ::mi::huggingface::task_reader_registry(), __VA_ARGS__)
