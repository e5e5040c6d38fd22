#include "mi/core/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

namespace mi {

Descriptor::~Descriptor() {
  if (is_open()) close(number_);
}

Descriptor Descriptor::duplicate(int number) {
  return Descriptor(fcntl(number, F_DUPFD_CLOEXEC, 0));
}

void block_descriptor(int number) {
  const int useless = open("/", O_PATH);
  if (useless < 0 || useless == number) return;
  dup2(useless, number);
  close(useless);
}

}  // namespace mi
