// Finds the files of a tokenizer.

#ifndef COGWAY_RUNTIME_TOKENIZER_TOKENIZERFILES_H
#define COGWAY_RUNTIME_TOKENIZER_TOKENIZERFILES_H

#include "runtime/Support/Files.h"

#include <array>
#include <filesystem>
#include <string_view>

namespace cogway::runtime {

inline constexpr const char *kTokenizerFile = "tokenizer.json";
inline constexpr const char *kTokenizerConfigFile = "tokenizer_config.json";
inline constexpr const char *kSpecialTokensFile = "special_tokens_map.json";
inline constexpr const char *kAddedTokensFile = "added_tokens.json";
inline constexpr const char *kWordPieceFile = "vocab.txt";
inline constexpr const char *kIdsFile = "vocab.json";
inline constexpr const char *kTargetIdsFile = "target_vocab.json";
inline constexpr const char *kMergesFile = "merges.txt";
inline constexpr const char *kSourceModelFile = "source.spm";
inline constexpr const char *kTargetModelFile = "target.spm";
inline constexpr const char *kPieceModelFile = "spiece.model";
inline constexpr const char *kTokenizerModelFile = "tokenizer.model";
inline constexpr const char *kFairseqModelFile = "sentencepiece.bpe.model";

/// All the files that a tokenizer may have.
inline constexpr auto kTokenizerFiles = std::to_array<std::string_view>(
    {kTokenizerFile, kTokenizerConfigFile, kSpecialTokensFile, kAddedTokensFile,
     kWordPieceFile, kIdsFile, kTargetIdsFile, kMergesFile, kSourceModelFile,
     kTargetModelFile, kPieceModelFile, kTokenizerModelFile,
     kFairseqModelFile});

/// Whether a model folder's file of that name belongs to its tokenizer.
bool isTokenizerFile(std::string_view name);

/// Whether `files` has more than settings.
bool hasVocabulary(const FileSet &files);

/// The tokenizer files in a folder, if any. `path` may instead be a vocabulary,
/// a JSON file or a SentencePiece model of any name, which gets its usual one,
/// and the settings that lie beside it. A file that is only a part of a
/// vocabulary, such as `merges.txt`, stands for its folder.
FileSet readTokenizerFiles(const std::filesystem::path &path);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_TOKENIZERFILES_H
