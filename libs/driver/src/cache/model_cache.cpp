// A request is a path, the options and the library's build. REQUEST.sources lists the files that
// its last import has read. The entry is named after the request and those files' contents, so
// that no entry is ever out of date: a changed file leads to another name.

#include "mi/driver/model_cache.h"
#include "mi/ops/half_panels.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>

#include "cache/cache_folder.h"
#include "mi/core/input_observer.h"
#include "mi/core/module.h"
#include "mi/core/output_file.h"
#include "mi/core/parse.h"
#include "mi/format/bundle_file.h"

namespace mi {
namespace {

namespace fs = std::filesystem;

/// The digest of each file, by its absolute path. Nothing for one that cannot be read.
using Sources = std::map<std::string, std::optional<std::string>>;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string absolute(const std::string& path) {
  std::error_code error;
  return fs::absolute(path, error);
}

/// The files that lie at most one folder below this one. Empty for a file.
std::set<std::string> files_in(const fs::path& folder) {
  std::set<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const bool is_hidden = entry->path().filename().string().starts_with('.');
    if (is_hidden || entry.depth() > 0) entry.disable_recursion_pending();
    if (!is_hidden) files.insert(entry->path());
  }
  return files;
}

/// A byte that no name or path holds.
constexpr std::string_view terminator("\0", 1);

template <class... Items>
void append(std::string& text, const Items&... items) {
  ((text += fmt::format("{}{}", items, terminator)), ...);
}

std::string describe(const LoadOptions& options) {
  const ImportOptions& import = options.import;
  const FolderOptions& folder = options.folder;
  std::string text;
  append(text, options.optimize, options.graph, import.keep_unsupported, import.keep_declarations,
         folder.task, folder.variant, folder.tokenizer.empty() ? "" : absolute(folder.tokenizer));
  for (const auto& [name, size] : import.dims) {
    append(text, "dim", name, size);
  }
  for (const auto& [name, shape] : import.shapes) {
    append(text, "shape", name, shape);
  }
  for (const auto* names : {&import.inputs, &import.outputs, &options.preserve}) {
    append(text, names->size(), join(*names, terminator));
  }
  return text;
}

int64_t bytes_of_weights(const ModelBundle& bundle) {
  std::set<const void*> seen;
  int64_t bytes = 0;
  for (const auto& [name, graph] : bundle.graphs) {
    for (const ValueId id : graph.values()) {
      const std::optional<Constant>& constant = graph.value(id).constant;
      if (constant && seen.insert(constant->identity()).second) bytes += constant->byte_size();
    }
  }
  return bytes;
}

class Request {
 public:
  Request(const std::string& path, const LoadOptions& options, const ModelCache& cache)
      : path_(path), options_(options), folder_(cache) {
    std::string text = describe(options);
    // A folder's import also depends on which files it lacks.
    append(text, absolute(path), join(files_in(absolute(path))));
    for (const std::string& library : files_in(library_folder())) {
      append(text, folder_.digest_of_file(library).value_or(""));
    }
    digest_ = digest_of(text);
  }

  /// Nothing if there is no entry, or a damaged one.
  std::optional<CachedBundle> find() const {
    const Result<SharedBytes> list = map_file(folder_.path_of(digest_, ".sources"));
    if (!list.ok()) return {};
    Sources sources;
    for (const std::string_view path : split(list->text(), terminator[0])) {
      sources.emplace(path, folder_.digest_of_file(std::string(path)));
    }
    const std::string entry = entry_for(sources);
    Result<ModelBundle> bundle = load_bundle(entry);
    if (!bundle.ok()) return {};
    return CachedBundle{*std::move(bundle), entry};
  }

  Result<CachedBundle> import_and_store() const {
    const std::string draft =
        folder_.path_of(digest_of(fmt::format("{} {}", digest_, gettid())), ".new");
    Sources sources;
    MI_ASSIGN(ModelBundle bundle, import(draft, sources));
    std::optional<CachedBundle> stored = publish(draft, sources) ? find() : std::nullopt;
    unlink(draft.c_str());
    folder_.trim();
    return stored ? *std::move(stored) : CachedBundle{std::move(bundle)};
  }

 private:
  std::string entry_for(const Sources& sources) const {
    std::string text = digest_;
    for (const auto& [path, digest] : sources) {
      append(text, path, digest.value_or(""));
    }
    return folder_.path_of(digest_of(text), ".mi");
  }

  /// Also writes the draft, if it can: only that reads the large weights.
  Result<ModelBundle> import(const std::string& draft, Sources& sources) const {
    const bool is_writable = folder_.has_room_for(0);
    const InputObserver observer([&](const std::string& path) {
      const auto [source, is_new] = sources.try_emplace(absolute(path));
      if (is_new && is_writable) source->second = folder_.digest_of_file(source->first);
    });
    MI_ASSIGN(ModelBundle bundle, load_bundle(path_, options_));
    for (NamedGraph& named : bundle.graphs) {
      MI_TRY(store_exact_halves(named.graph));
    }
    if (folder_.has_room_for(bytes_of_weights(bundle))) {
      static_cast<void>(write_bundle_file(bundle, draft));
    }
    return bundle;
  }

  /// False if there is no draft, or if a source has changed since it was read.
  bool publish(const std::string& draft, const Sources& sources) const {
    std::vector<std::string_view> paths;
    for (const auto& [path, digest] : sources) {
      if (!digest || folder_.digest_of_file(path) != digest) return false;
      paths.push_back(path);
    }
    return rename(draft.c_str(), entry_for(sources).c_str()) == 0 &&
           write_file(folder_.path_of(digest_, ".sources"), join(paths, terminator)).ok();
  }

  const std::string& path_;
  const LoadOptions& options_;
  CacheFolder folder_;
  std::string digest_;
};

/// A pipe can be read only once, and a `.mi` file has nothing to gain.
bool is_worth_caching(const std::string& path) {
  std::error_code error;
  if (path == "-") return false;
  if (!fs::is_regular_file(path, error)) return fs::is_directory(path, error);
  constexpr int64_t signature_bytes = 8;
  const Result<SharedBytes> start = map_file_range(path, 0, signature_bytes);
  return start.ok() && !is_model_file(start->bytes);
}

}  // namespace

Result<ModelCache> ModelCache::of_user() {
  ModelCache cache{.folder = std::string(environment("MINI_INFER_CACHE"))};
  if (cache.folder.empty() && environment("XDG_CACHE_HOME").starts_with('/')) {
    cache.folder = fmt::format("{}/mini-infer/imported", environment("XDG_CACHE_HOME"));
  } else if (cache.folder.empty() && environment("HOME").starts_with('/')) {
    cache.folder = fmt::format("{}/.cache/mini-infer/imported", environment("HOME"));
  }
  if (const std::string_view bound = environment("MINI_INFER_CACHE_MB"); !bound.empty()) {
    const std::optional<uint32_t> megabytes = read_number<uint32_t>(bound);
    if (!megabytes) return usage_error("MINI_INFER_CACHE_MB is \"{}\", not a whole number", bound);
    cache.max_bytes = int64_t{*megabytes} << 20;
  }
  return cache;
}

Result<CachedBundle> load_cached(const std::string& path, const LoadOptions& options,
                                 const ModelCache& cache) {
  if (cache.folder.empty() || cache.max_bytes == 0 || !is_worth_caching(path)) {
    MI_ASSIGN(ModelBundle bundle, load_bundle(path, options));
    return CachedBundle{std::move(bundle)};
  }
  const Request request(path, options, cache);
  std::optional<CachedBundle> found = request.find();
  if (found) return *std::move(found);
  return request.import_and_store();
}

}  // namespace mi
