// Finds and reads the files of a WordPiece tokenizer.

#ifndef COGWAY_RUNTIME_TOKENIZER_TOKENIZERFILES_H
#define COGWAY_RUNTIME_TOKENIZER_TOKENIZERFILES_H

#include "runtime/Support/Files.h"
#include "runtime/Tokenizer/WordPiece.h"

#include <filesystem>
#include <string_view>

namespace cogway::runtime {

/// Whether a model folder's file of that name belongs to its tokenizer.
bool isTokenizerFile(std::string_view name);

/// Whether `files` has a `tokenizer.json` or a `vocab.txt`.
bool hasVocabulary(const FileSet &files);

/// The tokenizer files in a folder, if any. `path` may instead be a vocabulary
/// or a JSON file of any name, which gets its usual one, and the settings that
/// lie beside it.
FileSet readTokenizerFiles(const std::filesystem::path &path);

/// Reads `tokenizer.json`, or else `vocab.txt` and `tokenizer_config.json`.
/// Fails, naming it, on any component that is not BERT's.
WordPiece parseTokenizer(const FileSet &files);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_TOKENIZERFILES_H
