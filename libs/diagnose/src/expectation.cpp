#include "mi/diagnose/expectation.h"

#include <unistd.h>

#include "mi/records/value_files.h"

namespace mi {
namespace {

/// The paths with 0, 1, ... between `prefix` and `suffix`, up to the first that does not exist.
std::vector<std::string> numbered_paths(const std::string& prefix, std::string_view suffix) {
  std::vector<std::string> paths;
  while (true) {
    std::string path = fmt::format("{}{}{}", prefix, paths.size(), suffix);
    if (access(path.c_str(), F_OK) != 0) return paths;
    paths.push_back(std::move(path));
  }
}

}  // namespace

Result<std::vector<Tensor>> read_expected(const Graph& graph,
                                          const std::vector<std::string>& files) {
  MI_ASSIGN(const std::vector<FileValue> values,
            read_value_files(ports_of(graph, graph.outputs()), "output", {.files = files}));
  std::vector<Tensor> expected;
  expected.reserve(values.size());
  for (const FileValue& value : values) {
    expected.push_back(value.tensor);
  }
  return expected;
}

std::vector<std::string> find_differences(const Graph& graph, std::span<const Tensor> outputs,
                                          std::span<const Tensor> expected,
                                          const Tolerance& tolerance) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!expected[i].defined()) continue;
    if (const auto difference = find_difference(outputs[i], expected[i], tolerance)) {
      const std::string& name = graph.value(graph.outputs()[i]).name;
      lines.push_back(fmt::format("output \"{}\": {}", name, *difference));
    }
  }
  return lines;
}

Result<std::vector<TestSet>> find_test_sets(const std::string& folder) {
  const std::string root = folder.ends_with('/') ? folder.substr(0, folder.size() - 1) : folder;
  std::vector<std::string> folders = numbered_paths(root + "/test_data_set_", "");
  if (folders.empty()) folders = {root};

  std::vector<TestSet> sets;
  for (const std::string& each : folders) {
    sets.push_back(
        {each, numbered_paths(each + "/input_", ".pb"), numbered_paths(each + "/output_", ".pb")});
    if (sets.back().outputs.empty()) {
      return invalid("{} is no test data: it has no output_0.pb", each);
    }
  }
  return sets;
}

}  // namespace mi
