#include "mi/io/input_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "mi/core/file_roles.h"
#include "mi/core/names.h"

namespace mi {
namespace {

constexpr size_t read_size = 256 << 10;

}  // namespace

InputStream::~InputStream() {
  if (descriptor_ >= 0) close(descriptor_);
}

Status InputStream::open(const std::string& path) {
  descriptor_ = path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) return invalid("cannot read it: {}", std::strerror(errno));
  MI_TRY(declare_input(descriptor_, input_name(path)));
#ifdef F_SETPIPE_SZ
  // A roomy pipe lets the writer get on with the next records while these are computed. If this is
  // refused, as it is for a file, reading works all the same.
  fcntl(descriptor_, F_SETPIPE_SZ, 1 << 20);
#endif
  return {};
}

void InputStream::reserve(size_t count) {
  if (buffer_.size() - end_ >= count) return;
  if (begin_ > 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  if (buffer_.size() - end_ < count) buffer_.resize(std::max(end_ + count, 2 * end_));
}

Result<bool> InputStream::fill(std::chrono::milliseconds patience) {
  if (ended_) return false;
  pollfd request = {.fd = descriptor_, .events = POLLIN};
  if (poll(&request, 1, static_cast<int>(patience.count())) <= 0) return false;

  // A long record is searched for its end after each read, so reads grow with it.
  const size_t wanted = std::max(read_size, (end_ - begin_) / 2);
  reserve(wanted);
  const ssize_t count = read(descriptor_, buffer_.data() + end_, wanted);
  if (count < 0 && (errno == EINTR || errno == EAGAIN)) return false;
  if (count < 0) return invalid("cannot read it: {}", std::strerror(errno));
  end_ += count;
  ended_ = count == 0;
  if (decoder_) decode_last(count);
  return true;
}

void InputStream::decode_as_text(const Encoding& encoding) {
  decoder_.emplace(encoding);
  decode_last(end_ - begin_);
}

void InputStream::decode_last(size_t count) {
  if (decoder_->passes_through()) return;
  end_ -= count;
  std::string text;
  decoder_->decode({buffer_.data() + end_, count}, text);
  if (ended_) decoder_->finish(text);
  reserve(text.size());
  end_ += text.copy(buffer_.data() + end_, text.size());
}

}  // namespace mi
