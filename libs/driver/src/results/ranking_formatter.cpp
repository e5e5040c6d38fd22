#include <algorithm>

#include "mi/core/names.h"
#include "mi/driver/annotations.h"
#include "mi/io/json_writer.h"
#include "results/formatters.h"
#include "results/ranking.h"

namespace mi {
namespace {

void append_json_row(std::string& text, const Ranking& ranking, int64_t row) {
  const int64_t count = ranking.scores.dim(1);
  text += '[';
  for (int64_t i = row * count; i < (row + 1) * count; ++i) {
    text += i == row * count ? "{\"index\":" : ",{\"index\":";
    append_json_element(text, ranking.indices, i);
    if (ranking.labels.defined()) {
      text += ",\"label\":";
      append_json_element(text, ranking.labels, i);
    }
    text += ",\"score\":";
    append_json_element(text, ranking.scores, i);
    text += '}';
  }
  text += ']';
}

/// A list of classes, or for several rows of scores, a list of such lists.
void append_json_result(std::string& text, const std::string& name, const Ranking& ranking,
                        std::span<const KeptField> kept) {
  const int64_t rows = ranking.scores.dim(0);
  open_json_result(text, kept);
  append_json_string(text, name);
  text += rows == 1 ? ":" : ":[";
  for (int64_t row = 0; row < rows; ++row) {
    if (row > 0) text += ',';
    append_json_row(text, ranking, row);
  }
  text += rows == 1 ? "}\n" : "]}\n";
}

void append_text_lines(std::string& text, const Ranking& ranking, std::span<const KeptField> kept) {
  std::string start;
  for (const KeptField& field : kept) {
    start += printable(plain_text(field)) + "  ";
  }
  const int64_t count = ranking.scores.dim(1);
  for (int64_t i = 0; i < ranking.scores.size(); ++i) {
    if (i > 0 && i % count == 0 && count > 1) text += '\n';
    const std::string name = ranking.labels.defined()
                                 ? printable(ranking.labels.data<std::string_view>()[i])
                                 : fmt::format("class {}", ranking.indices.data<int64_t>()[i]);
    text += fmt::format("{}{:9.4f}  {}\n", start, ranking.scores.data<float>()[i], name);
  }
}

class RankingFormatter : public ResultFormatter {
 public:
  RankingFormatter(Selected output, FileFormat format, OutputOptions options,
                   std::vector<std::string> labels)
      : output_(std::move(output)),
        format_(format),
        options_(std::move(options)),
        labels_(std::move(labels)),
        plain_(make_plain_formatter()) {}

  Status append(std::string& text, std::span<const Tensor> outputs,
                std::span<const KeptField> kept) override {
    MI_ASSIGN(const Ranking ranking,
              rank_classes(outputs[output_.index], options_.top, options_.softmax, labels_)
                  .context("output \"{}\"", output_.name));
    if (format_ == FileFormat::json) {
      append_json_result(text, output_.name, ranking, kept);
    } else if (format_ == FileFormat::text) {
      append_text_lines(text, ranking, kept);
    } else {
      return plain_->append(text, std::array{ranking.indices, ranking.labels, ranking.scores},
                            kept);
    }
    return {};
  }

  void append_failure(std::string& text, std::string_view message,
                      std::span<const KeptField> kept) override {
    plain_->append_failure(text, message, kept);
  }

  bool reads(size_t output) const override { return output == output_.index; }
  bool is_settled() const override { return plain_->is_settled(); }
  std::string finish() override { return plain_->finish(); }

 private:
  std::unique_ptr<ResultFormatter> make_plain_formatter() const {
    if (format_ == FileFormat::json) return make_json_formatter({});
    if (format_ == FileFormat::text) return make_text_formatter({});
    Selection columns = {{0, "index"}, {1, "label"}, {2, "score"}};
    if (labels_.empty() && !is_container(output_.type.dtype)) columns.erase(columns.begin() + 1);
    return make_table_formatter(columns, format_, options_.header);
  }

  Selected output_;
  FileFormat format_;
  OutputOptions options_;
  std::vector<std::string> labels_;
  /// Writes failures, and rankings as a table.
  std::unique_ptr<ResultFormatter> plain_;
};

}  // namespace

Result<std::unique_ptr<ResultFormatter>> make_ranking_formatter(const Graph& graph,
                                                                const Selection& selection,
                                                                FileFormat format,
                                                                const OutputOptions& options) {
  if (is_binary(format)) {
    return usage_error("--top writes jsonl, csv, tsv or text, not {}; see --format", format);
  }
  auto output = std::ranges::find_if(selection, holds_scores, &Selected::type);
  // Quantised classifiers give integers.
  if (output == selection.end() && selection.size() == 1 && is_integer(selection[0].type.dtype)) {
    output = selection.begin();
  }
  if (output == selection.end()) return invalid("--top needs an output that holds scores");

  std::vector<std::string> labels = stored_labels(graph);
  if (!options.labels.empty()) {
    MI_ASSIGN(labels, read_labels(options.labels, options.encoding));
  }
  return std::make_unique<RankingFormatter>(*output, format, options, std::move(labels));
}

}  // namespace mi
