#include "mi/cli/extension.h"

#include <algorithm>
#include <cctype>

namespace mi::cli {
namespace {

/// Other programs go by these. A name such as "run.2" or "model.bin" promises nothing.
constexpr std::string_view known_extensions[] = {
    "bmp",   "bz2",     "csv",  "dot",   "eps", "gif",  "gv",     "gz",  "htm", "html",
    "jpeg",  "jpg",     "json", "jsonl", "md",  "mi",   "ndjson", "npy", "npz", "onnx",
    "param", "parquet", "pb",   "pdf",   "png", "pnnx", "ps",     "svg", "tif", "tiff",
    "tsv",   "txt",     "webp", "xlsx",  "xml", "xz",   "yaml",   "yml", "zip", "zst"};

}  // namespace

std::string extension_of(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  if (dot == std::string_view::npos || path[dot] == '/') return "";
  std::string extension(path.substr(dot + 1));
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

Status check_extension(const std::string& path, std::span<const std::string_view> fitting) {
  const std::string extension = extension_of(path);
  if (std::ranges::count(known_extensions, extension) == 0 ||
      std::ranges::count(fitting, extension) > 0) {
    return {};
  }
  return usage_error("{} is named like another kind of file; end the name in .{}", path,
                     join(fitting, " or ."));
}

}  // namespace mi::cli
