#include "runtime/Tokenizer/TokenizerFiles.h"

#include <algorithm>

namespace fs = std::filesystem;

namespace cogway::runtime {

bool isTokenizerFile(std::string_view name) {
  return std::ranges::count(kTokenizerFiles, name) != 0;
}

bool hasVocabulary(const FileSet &files) {
  return std::ranges::any_of(
      std::array{kTokenizerFile, kWordPieceFile, kIdsFile, kSourceModelFile,
                 kPieceModelFile, kTokenizerModelFile, kFairseqModelFile},
      [&](const char *name) { return files.contains(name); });
}

/// The usual name of a file that holds a whole vocabulary. Otherwise empty.
static std::string_view findUsualName(const fs::path &path) {
  std::string name = path.filename();
  for (const char *part :
       {kIdsFile, kTargetIdsFile, kMergesFile, kSourceModelFile,
        kTargetModelFile, kFairseqModelFile})
    if (name == part)
      return {};
  if (path.extension() == ".json")
    return kTokenizerFile;
  if (name == kTokenizerModelFile)
    return kTokenizerModelFile;
  // A SentencePiece model has bytes that no text has.
  MappedFile file(path);
  return file.getContents().find('\0') == std::string_view::npos &&
                 path.extension() != ".model"
             ? kWordPieceFile
             : kPieceModelFile;
}

FileSet readTokenizerFiles(const fs::path &path) {
  FileSet files;
  bool isFolder = fs::is_directory(path);
  fs::path folder = isFolder ? path : path.parent_path();
  auto addIfPresent = [&](std::string_view name) {
    if (fs::exists(folder / name))
      files[std::string(name)] = MappedFile(folder / name).getContents();
  };
  if (!isFolder) {
    MappedFile file(path);
    if (std::string_view name = findUsualName(path); !name.empty()) {
      files[std::string(name)] = file.getContents();
      addIfPresent(kTokenizerConfigFile);
      return files;
    }
  }
  std::ranges::for_each(kTokenizerFiles, addIfPresent);
  return files;
}

} // namespace cogway::runtime
