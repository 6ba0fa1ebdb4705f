#include "runtime/Tokenizer/LearnMerges.h"
#include "runtime/Tokenizer/TextCodec.h"
#include "runtime/Tokenizer/VocabularyLearner.h"
#include "test/runtime/Fixture.h"

#include <fmt/format.h>

namespace cogway::runtime {
namespace {

DataRules makeRules(Task task, FileSet files, SpecialTokens special = {}) {
  return {.maxLength = 64,
          .vocabularySize = 64,
          .classCount = 64,
          .hasTokenizer = true,
          .task = task,
          .tokenizerFiles = std::move(files),
          .special = special};
}

std::unique_ptr<TextCodec> learn(std::string_view text, SpecialTokens special) {
  VocabularyLearner learner(64, special);
  learner.add(text);
  return makeTextCodec(makeRules(Task::Translate, learner.learn(), special));
}

TEST(LearnMergesTest, JoinsTheMostFrequentPairFirst) {
  WordCounts words{{"low", 5}, {"lower", 2}, {"newest", 6}, {"widest", 3}};
  EXPECT_THAT(learnMerges(words, 4), ElementsAre("es", "est", "lo", "low"));
  // Overlapping pairs merge from the left, and one seen once is no pattern.
  EXPECT_THAT(learnMerges({{"aaa", 2}, {"xy", 1}}, 9),
              ElementsAre("aa", "aaa"));
}

TEST(VocabularyLearnerTest, PutsSpecialTokensWhereTheConfigHasThem) {
  auto codec = learn("ab ab", {.decoderStart = 1, .end = 2, .pad = 0});
  EXPECT_THAT(codec->encodeSource("<pad><s>ab"), ElementsAre(0, 1, 5, 2));
  EXPECT_EQ(codec->size(), 9);

  codec = learn("ab ab", {.decoderStart = 63, .end = 0, .pad = 63});
  EXPECT_THAT(codec->encodeSource("<pad>"), ElementsAre(63, 0));
  EXPECT_EQ(codec->decode(std::array{3, 40, 63, 3, 0}), "ab ab");

  EXPECT_ERROR(learn("a", {.decoderStart = 1}), "eos_token_id");
  EXPECT_ERROR(learn("a", {.end = 0, .pad = 64}), "that of <pad> is 64");
}

TEST(VocabularyLearnerTest, StartsTargetsWithTheForcedToken) {
  auto codec = learn("a", {.begin = 0, .end = 2, .pad = 1, .forcedFirst = 0});
  EXPECT_THAT(codec->encode("", Side::Source), ElementsAre(2));
  EXPECT_THAT(codec->encode("", Side::Target), ElementsAre(0, 2));
}

TEST(VocabularyLearnerTest, KeepsFrequentWordsAndRareCharactersOfALargeText) {
  VocabularyLearner learner(64, {.end = 0});
  learner.add("Q");
  for (int number = 0; number < 100'000; ++number)
    learner.add(fmt::format("{} often", number));
  auto codec =
      makeTextCodec(makeRules(Task::Translate, learner.learn(), {.end = 0}));
  EXPECT_EQ(codec->encodeSource("often").size(), 2);
  EXPECT_EQ(codec->decode(codec->encodeSource("Q 123")), "Q 123");
}

class ByteLevelTest : public testing::Test {
protected:
  // "Ġ" spells a space, and "Ã" and "©" are the bytes of "é".
  std::unique_ptr<TextCodec> codec = makeTextCodec(
      makeRules(Task::CausalLM,
                {{"vocab.json", R"({"a": 0, "Ġ": 1, "Ġa": 2, "Ã": 3, "©": 4,
                          "<|endoftext|>": 5})"},
                 {"merges.txt", "#version: 0.2\r\nĠ a\r\n"},
                 {"added_tokens.json", R"({"x y": 6})"}}));
};

TEST_F(ByteLevelTest, DecodesBytesAndAddedTokensButNotSpecialOnes) {
  std::vector<int32_t> ids = codec->encodeSource("é a<|endoftext|>x y");
  EXPECT_THAT(ids, ElementsAre(3, 4, 2, 5, 6));
  EXPECT_EQ(codec->decode(ids), "é ax y");
  EXPECT_EQ(codec->decode(std::array{3}), "\xc3");
  EXPECT_EQ(codec->size(), 7);
  EXPECT_ERROR(codec->encodeSource("\xc3"), "not UTF-8");
}

} // namespace
} // namespace cogway::runtime
