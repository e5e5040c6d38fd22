#pragma once

#include <utility>

namespace mi {

/// Owns a file descriptor, or none if it is given a negative number.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  /// A copy of `number` that no child process inherits.
  static Descriptor duplicate(int number);

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_ = -1;
};

/// Puts in the place of `number` a descriptor on which reading and writing fail, as they do on a
/// closed one, so that no file that is opened later gets the number.
void block_descriptor(int number);

}  // namespace mi
