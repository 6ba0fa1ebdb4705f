// An entry is a serialised program, followed by its checksum.

#include "lib/Driver/Cache.h"

#include "cogway/Target/Serialize.h"
#include "runtime/Program/Program.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Hash.h"
#include "runtime/Support/Text.h"

#include "runtime/Support/Self.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/SHA256.h"

namespace fs = std::filesystem;

namespace cogway::driver {

static constexpr uint64_t kMostCacheBytes = uint64_t{512} << 20;

static fs::path findCacheFolder() {
  for (auto [variable, below] : {std::pair("COGWAY_CACHE", ""),
                                 {"XDG_CACHE_HOME", "cogway"},
                                 {"HOME", ".cache/cogway"}})
    if (std::string value = llvm::sys::Process::GetEnv(variable).value_or("");
        !value.empty())
      return fs::path(value) / below;
  return {};
}

/// Changes whenever the compiler is rebuilt. Empty if it cannot be told.
static std::string identifyCompiler() {
  llvm::sys::fs::file_status binary;
  if (llvm::sys::fs::status(runtime::findOwnFile().native(), binary))
    return "";
  return fmt::format(
      "{} {} {}\n", LLVM_VERSION_STRING, binary.getSize(),
      binary.getLastModificationTime().time_since_epoch().count());
}

CacheEntry::CacheEntry(std::string_view inputs) {
  fs::path folder = findCacheFolder();
  std::string compiler = identifyCompiler();
  if (folder.empty() || compiler.empty())
    return;
  llvm::SHA256 key;
  key.update(compiler);
  key.update(inputs);
  // Pruning touches only files with this prefix.
  path = folder / ("llvmcache-" + llvm::toHex(key.final(), /*LowerCase=*/true));
}

std::string CacheEntry::computeChecksum(std::string_view program) const {
  runtime::Hasher hasher;
  hasher.addField(path.filename().native());
  hasher.addField(program);
  return hasher.getHex();
}

std::unique_ptr<schema::ProgramT> CacheEntry::load() const {
  try {
    runtime::MappedFile file(path);
    llvm::StringRef contents = file.getContents();
    size_t checksumBytes = computeChecksum("").size();
    if (contents.size() < checksumBytes)
      return nullptr;
    llvm::StringRef bytes = contents.drop_back(checksumBytes);
    if (!contents.ends_with(computeChecksum(bytes)))
      return nullptr;
    runtime::Program program({bytes.begin(), bytes.end()});
    return std::unique_ptr<schema::ProgramT>(program->UnPack());
  } catch (const runtime::Error &) {
    return nullptr;
  }
}

void CacheEntry::store(const schema::ProgramT &program) const {
  if (path.empty())
    return;
  std::string contents = llvm::toStringRef(serialize(program)).str();
  contents += computeChecksum(contents);
  try {
    runtime::createFolder(path.parent_path());
    runtime::writeFileAtomically(path, contents);
  } catch (const runtime::Error &error) {
    runtime::note("warning: the program is not cached: {}", error.what());
    return;
  }
  llvm::CachePruningPolicy policy;
  policy.Expiration = std::chrono::days(30);
  policy.MaxSizeBytes = kMostCacheBytes;
  llvm::pruneCache(path.parent_path().native(), policy);
}

} // namespace cogway::driver
