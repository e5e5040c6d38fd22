#include "streams/record_source.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "mi/core/names.h"
#include "mi/io/lines.h"
#include "mi/io/npy.h"
#include "mi/io/text_decoder.h"
#include "mi/records/value_files.h"
#include "streams/text_records.h"

namespace mi {
namespace {

/// Past this, a quote or bracket has been left open, and the stream would be read to its end.
constexpr size_t longest_text_record = size_t{1} << 30;
constexpr std::chrono::milliseconds shortest_pause(100);

/// The start of a stream that its format is told by: a line or a signature, since a coprocess may
/// send no more. Empty if that has not come yet.
std::string_view head_of(std::string_view bytes, bool complete) {
  constexpr size_t longest_head = 4096;
  if (bytes.starts_with(npy_magic) || detect_sound_format(bytes)) return bytes;
  bytes = bytes.substr(0, longest_head);
  // Blank lines, in any encoding and after any byte order mark, tell nothing.
  constexpr std::string_view blanks("\0 \t\r\n\xEF\xBB\xBF\xFE\xFF", 10);
  const size_t end =
      find_line_break(bytes, std::min(bytes.find_first_not_of(blanks), bytes.size()));
  // In UTF-16, the line break has a second byte.
  const size_t length =
      end + (bytes.substr(0, end).find('\0') != std::string_view::npos && end % 2 == 0 ? 2 : 1);
  if (end != std::string_view::npos && length <= bytes.size()) return bytes.substr(0, length);
  return complete || bytes.size() == longest_head ? bytes : std::string_view();
}

/// Whether the first line is the name of a file, where it cannot be a value. One that is missing
/// counts too, unless the line could be a table's row or title.
bool names_a_file(std::string_view head, const Ports& ports, const Encoding& encoding) {
  const auto takes_text = [](const Value* port) { return port->type.dtype == DataType::string; };
  std::string storage;
  const std::string_view text = trim(decode_text(head.substr(0, PATH_MAX), storage, encoding));
  const std::string line(trim(text.substr(0, std::min(find_line_break(text, 0), text.find('\0')))));
  const std::optional<FileFormat> format = format_of_extension(line);
  if (!format || std::ranges::any_of(ports, takes_text)) return false;
  if (is_binary(*format) && line.find_first_of(",;|\t ") == std::string_view::npos) return true;
  struct stat metadata = {};
  return stat(line.c_str(), &metadata) == 0 && S_ISREG(metadata.st_mode);
}

bool is_recording(const std::string& path, const RecordContents& contents) {
  const InputOptions& options = contents.options;
  const std::optional<FileFormat> named =
      format_of_extension(options.format.empty() ? path : "." + options.format);
  return contents.input == JobInput::tensors &&
         (options.sound.frame > 0 || (named && is_sound(*named)));
}

Result<std::unique_ptr<RecordFormat>> make_records(FileFormat kind,
                                                   const RecordContents& contents) {
  const bool has_fields =
      kind == FileFormat::json || kind == FileFormat::csv || kind == FileFormat::tsv;
  const bool keeps_only_path =
      kind == FileFormat::paths && contents.keep == std::vector<std::string>{"path"};
  if (!contents.keep.empty() && !has_fields && !keeps_only_path && kind != FileFormat::lines) {
    return usage_error("--keep needs CSV or JSON records, not {}", kind);
  }
  MI_TRY(check_takes_columns(kind, contents.options));
  if (is_sound(kind) && contents.input == JobInput::tensors) {
    return usage_error("it is a recording; say how many samples make a record with --frame");
  }
  if (kind == FileFormat::lines && contents.input == JobInput::file) kind = FileFormat::paths;
  switch (kind) {
    case FileFormat::lines: return make_line_records(contents);
    case FileFormat::npy: return make_npy_records(contents);
    case FileFormat::raw: return make_raw_records(contents);
    case FileFormat::paths: return make_path_records(contents);
    case FileFormat::json: return make_json_records(contents);
    case FileFormat::csv:
    case FileFormat::tsv: return make_table_records(contents);
    default:
      return invalid("one {} file is no stream; give the names of such files, one a line", kind);
  }
}

}  // namespace

Status RecordSource::open(const std::string& path) {
  path_ = path;
  if (is_recording(path, contents_)) {
    if (contents_.options.on_format) contents_.options.on_format(FileFormat::wav);
    MI_ASSIGN(frames_, SoundFrames::open(path, contents_).context("{}", input_name(path)));
    return {};
  }
  return stream_.open(path).context("{}", input_name(path));
}

Status RecordSource::choose_format(std::string_view head) {
  const Encoding& encoding = contents_.options.encoding;
  if (!contents_.options.format.empty()) {
    MI_ASSIGN(kind_, format_named(contents_.options.format));
  } else if (contents_.input != JobInput::tensors) {
    MI_ASSIGN(kind_, detect_job_format(head, path_, contents_));
  } else if (names_a_file(head, contents_.ports, encoding)) {
    kind_ = FileFormat::paths;
  } else {
    MI_ASSIGN(kind_, detect_format(head, path_, encoding));
  }
  if (contents_.options.on_format) contents_.options.on_format(kind_);
  MI_ASSIGN(format_, make_records(kind_, contents_));
  if (!is_binary(kind_)) stream_.decode_as_text(encoding);
  return {};
}

Result<Frame> RecordSource::next_frame() {
  if (!format_) {
    const bool complete = stream_.has_ended() || !contents_.options.format.empty();
    const std::string_view head = head_of(stream_.pending(), complete);
    if (head.empty()) return Frame{};
    MI_TRY(choose_format(head).context("{}", input_name(path_)));
  }
  const std::string_view bytes = stream_.pending();
  if (bytes.empty()) return Frame{};
  Result<Frame> frame = format_->next_frame(bytes, stream_.has_ended());
  if (frame.ok() && frame->length == 0 && !is_binary(kind_) && bytes.size() > longest_text_record) {
    frame = invalid("it is past the limit of {} bytes", longest_text_record);
  }
  if (frame.ok()) return frame;
  if (is_table() && records_seen_ == 0) return frame.status().context("{}", input_name(path_));
  return frame.status().context("{}", name_of_record(records_seen_ + 1, line()));
}

void RecordSource::pass(std::string_view bytes) {
  if (!is_binary(kind_)) {
    // A CR LF may be cut in two.
    line_ += count_lines(bytes) - (after_carriage_return_ && bytes.starts_with('\n') ? 1 : 0);
    after_carriage_return_ = bytes.ends_with('\r');
  }
  stream_.consume(bytes.size());
}

Result<bool> RecordSource::read_more(std::chrono::milliseconds patience) {
  const size_t searched = stream_.pending().size();
  MI_ASSIGN(const bool has_more, stream_.fill(patience));
  // A pipe gives little at a time, and each search for a record's end starts over. So a long record
  // is left to double first, unless the pipe pauses for about as long as a search takes.
  const std::chrono::milliseconds pause(is_binary(kind_) ? 0 : searched >> 20);
  for (bool flows = has_more && pause.count() > 0;
       flows && stream_.pending().size() < 2 * searched;) {
    MI_ASSIGN(flows, stream_.fill(pause));
  }
  return has_more;
}

const RecordDecoder& RecordSource::format() const {
  if (frames_) return *frames_;
  return *format_;
}

bool RecordSource::take(std::string_view bytes, Record& record) {
  if (records_seen_++ % options_.shard_count != options_.shard) return false;
  record.number = records_seen_;
  record.line = line();
  record.bytes = bytes;
  return true;
}

Result<bool> RecordSource::next_of_sound(Record& record, std::chrono::milliseconds patience) {
  while (true) {
    MI_ASSIGN(const std::string_view bytes,
              frames_->next(patience).context("{}", input_name(path_)));
    has_ended_ = frames_->has_ended();
    if (bytes.empty()) return false;
    if (take(bytes, record)) return true;
  }
}

Result<bool> RecordSource::next(Record& record, std::chrono::milliseconds patience) {
  if (frames_) return next_of_sound(record, patience);
  while (!has_ended_) {
    if (stream_.has_ended() && stream_.pending().empty()) {
      has_ended_ = true;
      if (format_) MI_TRY(format_->check_end().context("{}", input_name(path_)));
      break;
    }
    if (needs_more_) {
      MI_ASSIGN(const bool has_more, read_more(patience).context("{}", input_name(path_)));
      if (!has_more && format_ && patience >= shortest_pause) format_->on_pause();
      if (!has_more) break;
    }
    MI_ASSIGN(const Frame frame, next_frame());
    needs_more_ = frame.length == 0;
    if (needs_more_) continue;
    const std::string_view bytes = stream_.pending().substr(0, frame.length);
    const bool is_ours = frame.is_record && take(bytes, record);
    pass(bytes);
    if (is_ours) return true;
  }
  return false;
}

bool RecordSource::has_waiting() {
  if (frames_) return frames_->has_waiting();
  if (!trim(stream_.pending()).empty()) return true;
  needs_more_ = false;
  // An error comes up again at the next read, which reports it.
  return stream_.fill({}).ok() && !trim(stream_.pending()).empty();
}

}  // namespace mi
