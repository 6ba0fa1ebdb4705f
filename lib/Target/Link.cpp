#include "lib/Target/ObjectCode.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace llvm;

namespace cogway {

/// Lays the segments out as a loader would, and finds the functions.
static Expected<Image> flatten(StringRef path) {
  auto binary = object::ObjectFile::createObjectFile(path);
  if (!binary)
    return binary.takeError();
  const auto &file = cast<object::ELF64LEObjectFile>(*binary->getBinary());
  Image image;
  for (const auto &segment : cantFail(file.getELFFile().program_headers())) {
    if (segment.p_type != ELF::PT_LOAD)
      continue;
    image.bytes.resize(segment.p_vaddr + segment.p_memsz);
    copy(cantFail(file.getELFFile().getSegmentContents(segment)),
         image.bytes.data() + segment.p_vaddr);
  }
  for (const object::ELFSymbolRef &symbol : file.symbols())
    if (symbol.getELFType() == ELF::STT_FUNC)
      image.offsets[cantFail(symbol.getName())] =
          static_cast<int64_t>(cantFail(symbol.getAddress()));
  return image;
}

Expected<Image> link(ArrayRef<std::string> objects) {
  if (objects.empty())
    return Image();
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("cogway", folder))
    return createStringError("cannot create a temporary folder: " +
                             error.message());
  scope_exit cleanUp(
      [&] { std::ignore = sys::fs::remove_directories(folder); });

  std::string output = (folder + "/kernels").str();
  std::vector<std::string> arguments{"ld.lld",
                                     "-shared",
                                     "-Bsymbolic",
                                     "--no-undefined",
                                     "--no-rosegment",
                                     "-znorelro",
                                     "-zmax-page-size=4096",
                                     "--threads=1",
                                     "-o",
                                     output};
  for (auto [index, object] : enumerate(objects)) {
    arguments.push_back((folder + "/" + Twine(index) + ".o").str());
    if (Error error = writeToOutput(arguments.back(), [&](raw_ostream &stream) {
          stream << object;
          return Error::success();
        }))
      return error;
  }

  // lld keeps global state.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  std::string messages;
  raw_string_ostream stream(messages);
  auto pointers = map_to_vector(
      arguments, [](const std::string &argument) { return argument.c_str(); });
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}})
          .retCode)
    return createStringError("cannot link the kernels: " + messages);
  return flatten(output);
}

} // namespace cogway
