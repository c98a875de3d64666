// lld has no C API.

#include "lld/Common/Driver.h"

#include <cstring>
#include <string>

LLD_HAS_DRIVER(elf)

// Gives 0 on success, 1 on failure, and 2 if lld must not run again in this process.
extern "C" int redLinkElf(const char *const *arguments, size_t count, char *message, size_t capacity) {
  std::string log;
  llvm::raw_string_ostream stream(log);
  lld::Result result = lld::lldMain({arguments, count}, stream, stream, {{lld::Gnu, &lld::elf::link}});
  std::strncpy(message, log.c_str(), capacity - 1);
  return result.canRunAgain ? result.retCode != 0 : 2;
}
