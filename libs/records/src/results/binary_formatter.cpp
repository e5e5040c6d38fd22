#include "mi/importers/onnx_tensor.h"
#include "mi/io/image.h"
#include "mi/io/npy.h"
#include "mi/io/npz.h"
#include "results/formatters.h"

namespace mi {
namespace {

Status append_value(std::string& bytes, const NamedTensor& value, FileFormat format,
                    const Preprocessing& image_steps) {
  const Tensor& tensor = value.tensor;
  if (format == FileFormat::npy) {
    MI_ASSIGN(const EncodedNpy npy, encode_npy(tensor));
    bytes.append(npy.header).append(npy.data());
  } else if (format == FileFormat::pb) {
    MI_ASSIGN(bytes, write_onnx_tensor(value));
  } else if (format == FileFormat::png) {
    MI_ASSIGN(const Tensor image, postprocess(tensor, image_steps));
    MI_ASSIGN(bytes, encode_png(image));
  } else {
    if (!is_numeric(tensor.dtype())) {
      return unsupported("a {} has no raw form; use --format jsonl", tensor.dtype());
    }
    bytes.append(tensor.data<char>(), tensor.byte_size());
  }
  return {};
}

class BinaryFormatter : public ResultFormatter {
 public:
  BinaryFormatter(Selection selection, FileFormat format, const Preprocessing& image_steps)
      : selection_(std::move(selection)), format_(format), image_steps_(image_steps) {}

  Status append(std::string& bytes, std::span<const Tensor> outputs,
                std::span<const KeptField> /*kept*/) override {
    std::vector<NamedTensor> values;
    for (const Selected& output : selection_) {
      values.push_back({output.name, outputs[output.index]});
    }
    if (format_ == FileFormat::npz) {
      MI_ASSIGN(bytes, encode_npz(values));
      return {};
    }
    for (const NamedTensor& value : values) {
      MI_TRY(
          append_value(bytes, value, format_, image_steps_).context("output \"{}\"", value.name));
    }
    return {};
  }

  /// An empty array for each output.
  void append_failure(std::string& bytes, std::string_view /*message*/,
                      std::span<const KeptField> /*kept*/) override {
    const Result<EncodedNpy> empty = encode_npy(Tensor::vector<float>({}));
    for (size_t i = 0; i < selection_.size(); ++i) {
      bytes += empty->header;
    }
  }

 private:
  Selection selection_;
  FileFormat format_;
  Preprocessing image_steps_;
};

}  // namespace

std::unique_ptr<ResultFormatter> make_binary_formatter(Selection selection, FileFormat format,
                                                       const Preprocessing& image_steps) {
  return std::make_unique<BinaryFormatter>(std::move(selection), format, image_steps);
}

}  // namespace mi
