// What the end-to-end tests of tokenizers cannot see from outside.

#include "runtime/Tokenizer/Tokenizer.h"
#include "runtime/Data/Sentences.h"
#include "test/runtime/Fixture.h"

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

TEST(SentencesTest, TruncatesTheLongestFirst) {
  const std::vector<int32_t> tokens(20);
  auto truncate = [&](size_t firstLength, size_t secondLength) {
    Tokens first = Tokens(tokens).first(firstLength);
    Tokens second = Tokens(tokens).first(secondLength);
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
