#include "runtime/Package/Package.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Hash.h"

#include <array>
#include <cstring>

namespace cogway::runtime {
namespace {

constexpr std::array kMagic{'C', 'O', 'G', 'W', 'A', 'Y', '0', '1'};

struct Trailer {
  uint64_t programBytes;
  uint64_t checksum;
  std::array<char, 8> magic;
};

uint64_t computeChecksum(std::string_view program) {
  Hasher hasher;
  hasher.add(program);
  return hasher.getValue();
}

Program unpack(std::string_view contents) {
  Trailer trailer{};
  if (contents.size() >= sizeof trailer) {
    contents.remove_suffix(sizeof trailer);
    std::memcpy(&trailer, contents.data() + contents.size(), sizeof trailer);
  }
  if (trailer.magic != kMagic)
    fail("no program is attached. Make a training binary with `cogway "
         "compile`, and do not strip or truncate it");
  if (trailer.programBytes > contents.size())
    fail("the attached program is damaged: it is larger than the file");
  contents.remove_prefix(contents.size() - trailer.programBytes);
  if (computeChecksum(contents) != trailer.checksum)
    fail("the attached program is damaged: its checksum is wrong");
  return Program({contents.begin(), contents.end()});
}

} // namespace

void writeTrainer(const std::filesystem::path &stub,
                  std::span<const uint8_t> program,
                  const std::filesystem::path &output) {
  MappedFile stubFile(stub);
  Trailer trailer{program.size(), computeChecksum(asChars(program)), kMagic};
  AtomicFile file(output, 0777);
  file.write(stubFile.getContents());
  file.write(asChars(program));
  file.write(asChars(std::span(&trailer, 1)));
  file.commit();
}

Program readTrainer(const std::filesystem::path &trainer) {
  MappedFile file(trainer);
  return atPlace(trainer.native(), [&] { return unpack(file.getContents()); });
}

Program readOwnProgram() {
  // The link still opens the running binary after a new one has replaced it.
  MappedFile file("/proc/self/exe");
  return atPlace(std::filesystem::read_symlink(file.getPath()).native(),
                 [&] { return unpack(file.getContents()); });
}

} // namespace cogway::runtime
