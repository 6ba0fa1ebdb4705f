// Finds the files of a tokenizer, and reads those of BERT's.

#ifndef COGWAY_RUNTIME_TOKENIZER_TOKENIZERFILES_H
#define COGWAY_RUNTIME_TOKENIZER_TOKENIZERFILES_H

#include "runtime/Data/Rules.h"
#include "runtime/Support/Files.h"
#include "runtime/Tokenizer/WordPiece.h"

#include <filesystem>
#include <string_view>

namespace cogway::runtime {

/// The other tasks generate, and use a `TextCodec`.
inline bool usesWordPiece(Task task) {
  return task != Task::CausalLM && task != Task::Translate;
}

/// The names of all files that a tokenizer may have, for any task.
std::vector<std::string_view> listTokenizerFiles();

/// Whether a model folder's file of that name belongs to its tokenizer.
bool isTokenizerFile(std::string_view name, Task task);

/// Whether `files` has more than settings.
bool hasVocabulary(const FileSet &files);

/// The tokenizer files in a folder, if any. `path` may instead be a vocabulary,
/// a JSON file or a SentencePiece model of any name, which gets its usual one,
/// and the settings that lie beside it. A file that is only a part of a
/// vocabulary, such as `merges.txt`, stands for its folder.
FileSet readTokenizerFiles(const std::filesystem::path &path, Task task);

/// Reads `tokenizer.json`, or else `vocab.txt` and `tokenizer_config.json`.
/// Fails, naming it, on any component that is not BERT's.
WordPiece parseTokenizer(const FileSet &files);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_TOKENIZERFILES_H
