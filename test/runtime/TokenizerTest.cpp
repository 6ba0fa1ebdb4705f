// What the end-to-end tests of tokenizers cannot see from outside.

#include "runtime/Tokenizer/Tokenizer.h"
#include "runtime/Data/Sentences.h"
#include "test/runtime/Fixture.h"

#include <fmt/format.h>

#include <thread>

namespace cogway::runtime {
namespace {

constexpr const char *kVocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nun\n##"
                                    "aff\n##able\n##a\r\ncafe\nCafé\n$\n中\n";

constexpr const char *kJson = R"({
  "added_tokens": [
    {"id": 5, "content": "<m>", "special": true, "normalized": false},
    {"id": 6, "content": "Né", "special": false, "normalized": true}],
  "normalizer": {"type": "BertNormalizer", "strip_accents": null},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "post_processor": {"type": "BertProcessing", "cls": ["<s>", 1], "sep": ["</s>", 2]},
  "model": {"type": "WordPiece", "unk_token": "?", "continuing_subword_prefix": "@",
            "max_input_chars_per_word": 3,
            "vocab": {"?": 0, "<s>": 1, "</s>": 2, "a": 3, "@a": 4}}})";

std::vector<int32_t> encode(std::string_view text,
                            const std::string &config = "{}") {
  return Tokenizer(
             {{"vocab.txt", kVocabulary}, {"tokenizer_config.json", config}},
             Task::Classify)
      .encode(text);
}

TEST(WordPieceTest, TakesTheLongestPieces) {
  EXPECT_THAT(encode("Unaffable una$中"), ElementsAre(5, 6, 7, 5, 8, 11, 12));
  EXPECT_THAT(encode("unaffé😀 un"), ElementsAre(1, 5));
  EXPECT_EQ(encode("un" + std::string(98, 'a')).size(), 99U);
  EXPECT_THAT(encode("un" + std::string(99, 'a')), ElementsAre(1));
  EXPECT_THAT(encode("un[MASK]un [mask]"), ElementsAre(5, 4, 5, 1, 1, 1));
  EXPECT_ERROR(encode("caf\xe9"), "not UTF-8: it has the byte 0xe9");
}

TEST(WordPieceTest, FollowsTheConfig) {
  EXPECT_THAT(encode("Café"), ElementsAre(9));
  EXPECT_THAT(encode("Café", R"({"do_lower_case": false})"), ElementsAre(10));
  EXPECT_THAT(encode("Café", R"({"strip_accents": false})"), ElementsAre(1));
  EXPECT_THAT(encode("中中", R"({"tokenize_chinese_chars": false})"),
              ElementsAre(1));
  EXPECT_ERROR(encode("", R"({"cls_token": {"content": "<s>"}})"),
               "has no <s> token");
}

TEST(WordPieceTest, ReadsTokenizerJson) {
  Tokenizer tokenizer({{"tokenizer.json", kJson}}, Task::Classify);
  EXPECT_THAT(tokenizer.encode("AA<m>aNEa aaaa"),
              ElementsAre(3, 4, 5, 3, 6, 3, 0));
  EXPECT_EQ(tokenizer.size(), 7);
  EXPECT_TRUE(tokenizer.isSpecial(5));
  EXPECT_FALSE(tokenizer.isSpecial(6));
  EXPECT_EQ(tokenizer.getRoles().begin, 1);
  EXPECT_EQ(tokenizer.getRoles().end, 2);
  EXPECT_EQ(tokenizer.getRoles().unknown, 0);
}

TEST(WordPieceTest, RefusesOtherComponentsByName) {
  for (std::string type :
       {"WordPiece", "BertNormalizer", "BertPreTokenizer", "BertProcessing"}) {
    std::string json = kJson;
    json.replace(json.find(type), type.size(), "Other");
    EXPECT_ERROR(Tokenizer({{"tokenizer.json", json}}, Task::Classify),
                 "is Other, which is not supported");
  }
}

/// `steps` are members of `tokenizer.json`. Each token's id is its index.
Tokenizer makeBpe(const std::vector<std::string> &tokens,
                  std::string_view merges, std::string_view steps) {
  std::vector<std::string> ids;
  ids.reserve(tokens.size());
  for (const std::string &token : tokens)
    ids.push_back(fmt::format(R"("{}": {})", token, ids.size()));
  return {{{"tokenizer.json",
            fmt::format(R"({{{}, "model": {{"type": "BPE", "merges": [{}],
                            "byte_fallback": true, "vocab": {{{}}}}}}})",
                        steps, merges, fmt::join(ids, ", "))}},
          Task::CausalLM};
}

constexpr std::string_view kByteLevel =
    R"("pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false})";

TEST(TokenizerTest, CutsOnlyWhereNoWordChanges) {
  Tokenizer gpt2 = makeBpe(
      {"a"}, "",
      fmt::format(R"({}, "added_tokens": [{{"id": 1, "content": "x y"}}])",
                  kByteLevel));
  EXPECT_EQ(gpt2.findCut("a   a a", 2), 5);
  EXPECT_EQ(gpt2.findCut("x y a\n", 0), 3);
  EXPECT_EQ(gpt2.findCut("a\u00a0  a", 0), 6);
  EXPECT_EQ(gpt2.findCut("a\xff a", 0), 2);

  // As in Llama 3, punctuation takes the line ends after it.
  Tokenizer llama = makeBpe({"a"}, "", R"("pre_tokenizer":
      {"type": "Split", "pattern": {"Regex": "\\p{P}+[\\r\\n]*"}})");
  EXPECT_EQ(llama.findCut("中。\r\n\n中。\n", 0), 9);
}

TEST(TokenizerTest, PutsASpaceBeforeAWordOfByteLevelBpe) {
  Tokenizer tokenizer = makeBpe({"a", "Ġ", "Ġa"}, R"("Ġ a")", kByteLevel);
  std::vector<int32_t> ids = tokenizer.encode("a");
  for (const char *word : {"aa", "", " a"})
    tokenizer.appendWord(word, ids);
  EXPECT_THAT(ids, ElementsAre(0, 2, 0, 2));
}

TEST(TokenizerTest, FollowsItsDecoder) {
  auto decode = [](std::string_view decoder, std::vector<int32_t> ids) {
    return makeBpe({"▁a", "b", "<0xC3>", "<0xA9>", "##c", "."}, "",
                   fmt::format(R"("decoder": {})", decoder))
        .decode(ids);
  };
  constexpr std::string_view kLlama = R"({"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
      {"type": "ByteFallback"}, {"type": "Fuse"},
      {"type": "Strip", "content": " ", "start": 1, "stop": 0}]})";
  EXPECT_EQ(decode(kLlama, {0, 2, 3, 0, 99}), "aé a");
  EXPECT_EQ(decode(kLlama, {1, 2}), "b\xc3");
  EXPECT_EQ(decode(kLlama, {}), "");
  EXPECT_EQ(decode(R"({"type": "Metaspace", "replacement": "▁"})", {0, 1, 0}),
            "ab a");
  EXPECT_EQ(decode(R"({"type": "WordPiece", "prefix": "##"})", {1, 4, 1, 5}),
            "bc b.");
  EXPECT_EQ(decode("null", {1, 4}), "b ##c");
}

TEST(TokenizerTest, ThreadsShareMoreWordsThanItRemembers) {
  Tokenizer tokenizer = makeBpe(
      {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"}, "", kByteLevel);
  auto check = [&] {
    for (int number = 0; number < 80'000; ++number) {
      std::string digits = fmt::to_string(number);
      ASSERT_EQ(fmt::to_string(fmt::join(tokenizer.encode(digits), "")),
                digits);
    }
  };
  std::jthread other(check);
  check();
}

TEST(SentencesTest, TruncatesTheLongestFirst) {
  const std::vector<int32_t> tokens(20);
  auto truncate = [&](size_t firstLength, size_t secondLength) {
    TokenSpan first = TokenSpan(tokens).first(firstLength);
    TokenSpan second = TokenSpan(tokens).first(secondLength);
    truncateLongestFirst(first, second, 7);
    return std::vector{first.size(), second.size()};
  };
  EXPECT_THAT(truncate(20, 0), ElementsAre(7, 0));
  EXPECT_THAT(truncate(2, 9), ElementsAre(2, 5));
  EXPECT_THAT(truncate(9, 8), ElementsAre(4, 3));
  EXPECT_THAT(truncate(9, 9), ElementsAre(3, 4));
}

} // namespace
} // namespace cogway::runtime
