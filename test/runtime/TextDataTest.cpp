// Raw text and tables, as examples for the BERT tasks.

#include "runtime/Data/Dataset.h"
#include "test/runtime/Encoder.h"
#include "test/runtime/Fixture.h"

#include <algorithm>

namespace cogway::runtime {
namespace {

class TextDataTest : public FolderTest {
protected:
  Dataset open(const std::string &name, std::string_view contents) const {
    return {std::vector{writeFile(name, contents)}, rules};
  }

  static Example draw(const Dataset &data, int64_t index, uint64_t seed = 0) {
    return data.get(index, Random(seed, Random::Use::Examples));
  }

  /// The tokens before masking, with "^" for [CLS] and "|" for [SEP].
  static std::string spell(Example example) {
    for (const Prediction &prediction : example.predictions)
      example.ids[prediction.position] = prediction.label;
    std::string text;
    for (int32_t id : example.ids)
      text += "_?^|#.abcdefghijklmnopqrstuvwxyz"[id];
    return text;
  }

  void useTask(const char *task) { rules = Encoder{.task = task}.getRules(); }

  DataRules rules = Encoder().getRules();
};

TEST_F(TextDataTest, PacksSentencesWithinDocuments) {
  useTask("masked-lm");
  rules.maxLength = 7;
  Dataset data =
      open("a.txt", "a b . c d . e\r\nf\n \r\n# g\n\nh\n\n\ni j k l m n");
  std::vector<std::string> passages;
  passages.reserve(data.size());
  for (int64_t index = 0; index < data.size(); ++index)
    passages.push_back(spell(draw(data, index)));
  EXPECT_THAT(passages,
              ElementsAre("^ab.|", "^cd.ef|", "^?gh|", "^ijklm|", "^n|"));
}

TEST_F(TextDataTest, PairsHalfWithAnotherDocument) {
  Dataset data = open("a.txt", "a .\nb .\n\nx .\ny .\n");
  int64_t unrelated = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    Example example = draw(data, 0, seed);
    ASSERT_EQ(spell(example), example.label == 1 ? "^a.|y.|" : "^a.|b.|");
    ASSERT_THAT(example.types, ElementsAre(0, 0, 0, 0, 1, 1, 1));
    unrelated += *example.label;
  }
  EXPECT_NEAR(unrelated, 200, 30);
  EXPECT_ERROR(open("a.txt", "a b"), "only one example");
}

TEST_F(TextDataTest, MasksFifteenPercentInTheUsualShares) {
  useTask("masked-lm");
  Dataset data = open("a.txt", "a b c d e f g h i j k l m n o p q r s t");
  int64_t masked = 0;
  int64_t kept = 0;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    Example example = draw(data, 0, seed);
    ASSERT_EQ(spell(example), "^abcdefghijklmnopqrst|");
    ASSERT_EQ(example.predictions.size(), 3U);
    for (auto [position, label, weight] : example.predictions) {
      ASSERT_GT(label, Encoder::kMask);
      masked += example.ids[position] == Encoder::kMask ? 1 : 0;
      kept += example.ids[position] == label ? 1 : 0;
    }
  }
  EXPECT_NEAR(masked, 2410, 70);
  EXPECT_NEAR(kept, 310, 50);
}

TEST_F(TextDataTest, MasksTokenLinesThatHaveNoLabels) {
  useTask("masked-lm");
  const char *line = R"({"input_ids": [2, 9, 3]})";
  EXPECT_THAT(draw(open("a.jsonl", line), 0).predictions,
              ElementsAre(Prediction{1, 9}));
  rules.vocabularySize = 20;
  EXPECT_ERROR(open("a.jsonl", line),
               "it has 32 tokens, but the model's vocab_size is 20");
  rules.tokenizerFiles.clear();
  EXPECT_ERROR(open("a.jsonl", line),
               R"(a.jsonl:1: "labels" is missing, and drawing masks needs)");
  EXPECT_ERROR(open("a.txt", "a"),
               "a.txt: raw text needs a WordPiece tokenizer");
}

TEST_F(TextDataTest, ReadsTablesAsPeopleSaveThem) {
  useTask("classify");
  rules.maxLength = 7;
  testing::internal::CaptureStderr();
  Dataset data =
      open("a.tsv",
           "\xef\xbb\xbfReviews\t\r\n\r\nLabel\tid\t Sentence\ttext_pair\r\n"
           "yes\t1\t\"a\r\n\t\t\t\r\nno \t2\ta b c d e\tf\t\r\n");
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("read 2 rows, and truncated 1"));
  EXPECT_EQ(spell(draw(data, 0)), "^?a|");
  EXPECT_EQ(spell(draw(data, 1)), "^abc|f|");
  EXPECT_THAT(data.getRules().classes, ElementsAre("no", "yes"));
  EXPECT_EQ(draw(data, 0).label, 1);
  EXPECT_EQ(draw(data, 1).label, 0);
}

TEST_F(TextDataTest, TakesBothTextsOfGluePairs) {
  useTask("classify");
  for (std::string header :
       {"sentence\tquestion", "sentence2\tsentence1", "hypothesis\tpremise"})
    EXPECT_EQ(spell(draw(open("a.tsv", header + "\tlabel\nb\ta\t0"), 0)),
              "^a|b|");
}

TEST_F(TextDataTest, TakesClassesByNumberOrName) {
  useTask("classify");
  rules.classes = {"up", "down"};
  Dataset data =
      open("a.jsonl", R"({"text": "a", "text_pair": "b", "label": "down"}
                                    {"input_ids": [2, 3], "label": 0})");
  EXPECT_EQ(spell(draw(data, 0)), "^a|b|");
  EXPECT_EQ(draw(data, 0).label, 1);
  EXPECT_EQ(draw(data, 1).label, 0);
  EXPECT_ERROR(open("a.tsv", "text\tlabel\na\tleft"),
               "a.tsv:2: the label 'left' is none of");
}

TEST_F(TextDataTest, NamesWhatIsWrongWithATable) {
  useTask("classify");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"text,label\na,0", ":1: the columns are separated by commas"},
      {"\"text\";\"label\"", ":1: the columns are separated by semicolons"},
      {"\"text\"\t\"label\"", ":1: the header is in quotes"},
      {"text\tlabel\ra\t0\r", ":1: the lines end in a lone CR"},
      {"a\t0", ": there is no header"},
      {"\xff\xfet", ": the text is UTF-16"},
      {"text\tlabel\na\tb\t0", ":2: the row has 3 columns"},
      {"text\tlabel\na", ":2: the row has 1 column"},
      {"text\tlabel\na\t", ":2: the label is empty"},
      {"text\tlabel\na\t2", ":2: label 2 is out of range"},
      {"text\tlabel\n\xe9\t0", ":2: the text is not UTF-8"},
      {"text\tlabel\na\tx\na\ty\na\tz", ":4: the label 'z' is one too many"},
      {"text\tlabel\na\tx", ": the model has 2 classes"},
      {"text\tlabel\na\tx\na\t1", ": some labels are numbers"},
  };
  for (const auto &[contents, cause] : cases)
    EXPECT_ERROR(open("a.tsv", contents), "a.tsv" + cause);
}

} // namespace
} // namespace cogway::runtime
