// Raw text and tables, as examples for the BERT tasks.

#include "runtime/ABI/Names.h"
#include "runtime/Data/Classes.h"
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
  EXPECT_ERROR(open("a.txt", "a"), "a.txt: raw text needs a tokenizer");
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
      {"a\t0", ":1: the table's header has no column for the text"},
      {"\n", ": the table is empty"},
      {"\xff\xfet", ":1: the UTF-16 text ends in the middle"},
      {"text\tlabel\tText\tlabel", ":1: two columns are named 'label'"},
      {"text\tlabel\na\tb\t0", ":2: the row has 3 columns"},
      {"text\tlabel\na", ":2: the row has 1 column"},
      {"text,label,,\na, b,0,,", ":2: the row has 3 columns"},
      {"text,label\n\"a\nb\",0\n\"a\" b,0", ":4: cell 1 starts with a quote"},
      {"text,label\n\"a,0\nb,1\n", ":2: cell 1 starts with a quote, but noth"},
      {"text\tlabel\na\t", ":2: the label is empty"},
      {"text\tlabel\na\t0\na\t1\na\t2", ":4: label 2 is out of range"},
      {"text\tlabel\n\xe9\t0", ":2: the text is not UTF-8"},
      {"text\tlabel\na\tx\na\ty\na\tz", ":4: the label 'z' is one too many"},
      {"text\tlabel\na\tx", ":2: every label is 'x'"},
      {"text\tlabel\na\tx\na\t1", ":3: some labels are numbers"},
  };
  for (const auto &[contents, cause] : cases)
    EXPECT_ERROR(open("a.tsv", contents), "a.tsv" + cause);
}

TEST_F(TextDataTest, GivesAnExampleForEachRowToPredictFrom) {
  useTask("classify");
  rules.ignoresLabels = true;
  auto spellAll = [&](const std::string &name, std::string_view contents) {
    Dataset data = open(name, contents);
    std::string all;
    for (int64_t index = 0; index < data.size(); ++index)
      all += spell(draw(data, index));
    return all;
  };
  EXPECT_EQ(spellAll("a.txt", "a b\n\nc\n\n"), "^ab|^|^c|");
  EXPECT_EQ(spellAll("a.txt", "id\ttext\n1\ta b\n2\t\n3\tc"), "^ab|^|^c|");
  EXPECT_EQ(spellAll("a.csv", "text\na b\n\"\"\n\nc"), "^ab|^|^c|");
  EXPECT_EQ(spellAll("a.csv", "text,label\na b,?\n,-1\nc"), "^ab|^|^c|");
  EXPECT_EQ(spellAll("a.json", R"([{"text": "a b"}, {"text": null},
                                   {"input_ids": [2, 8, 3], "label": 9}])"),
            "^ab|^|^c|");
  EXPECT_ERROR(open("a.jsonl", R"({"input_ids": []})"),
               "a.jsonl:1: the row has no tokens");
}

TEST_F(TextDataTest, MarksEachWordToTag) {
  rules.task = Task::ClassifyTokens;
  rules.ignoresLabels = true;
  constexpr int32_t kNone = abi::kIgnoredLabel;
  Dataset data = open("a.jsonl", R"({"tokens": ["a.b", "\u200b", "c"]})");
  EXPECT_EQ(spell(draw(data, 0)), "^a.b?c|");
  EXPECT_THAT(draw(data, 0).labels,
              ElementsAre(kNone, 0, kNone, kNone, 0, 0, kNone));
  for (const char *text :
       {"a b\nc d\n", "a\nb\n\nc\nd", "a O\nb O\n\nc O\nd X"})
    EXPECT_EQ(spell(draw(open("a.txt", text), 1)), "^cd|") << text;
}

TEST_F(TextDataTest, KeepsTheClassesOfTheTrainingData) {
  useTask("classify");
  for (auto [training, heldOut, cause] :
       {std::tuple("x\na,y", "z", "'z' is none of the training data's"),
        {"1\na,5", "0", "'0' is none of the training data's classes: '1', '5'"},
        {"0\na,1", "x", "'x' is none of the training data's"}}) {
    std::string start = "text,label\na,";
    DataRules trained =
        Dataset(std::vector{writeFile("a.csv", start + training)}, rules,
                MissingVocabulary::Refuse, /*isForTraining=*/true)
            .getRules();
    EXPECT_ERROR(
        Dataset(std::vector{writeFile("b.csv", start + heldOut)}, trained),
        std::string("b.csv:2: the label ") + cause);
  }
}

class ClassesTest : public FolderTest {
protected:
  using Names = std::vector<std::string>;

  Names find(const Names &labels, const Names &known = {}) const {
    std::string table = "text\tkind\n";
    for (const std::string &label : labels)
      table += "a\t" + label + '\n';
    ColumnNames columns;
    columns.label = "kind";
    return findClasses(std::vector{writeFile("a.tsv", table)}, Task::Classify,
                       columns, known);
  }
};

TEST_F(ClassesTest, SortsNamesByBytesAndNumbersByValue) {
  EXPECT_THAT(find({"b ", "a", "\u00a0b", "C"}), ElementsAre("C", "a", "b"));
  EXPECT_THAT(find({"2", "0", "1.0", "1"}), ElementsAre("0", "1", "2"));
  EXPECT_THAT(find({"10", "9", "+1", "-1"}), ElementsAre("-1", "1", "9", "10"));
  EXPECT_THAT(find({"TRUE", "False", "true"}), ElementsAre("false", "true"));
  EXPECT_THAT(find({"1"}), ElementsAre("0", "1"));
}

TEST_F(ClassesTest, KeepsThoseOfTheModelIfTheyCoverTheLabels) {
  Names known{"UP", "DOWN", "FLAT"};
  EXPECT_EQ(find({"down", "UP"}, known), known);
  EXPECT_EQ(find({"2", "0"}, known), known);
  EXPECT_THAT(find({"3", "1"}, known), ElementsAre("1", "3"));
  EXPECT_THAT(find({"right", "left"}, known), ElementsAre("left", "right"));
  EXPECT_EQ(find({"DWON", "UP"}, known), known);
}

TEST_F(ClassesTest, RefusesWhatAreNoClasses) {
  EXPECT_ERROR(find({"a", "b", "A"}), "a.tsv:4: the label 'A' differs only");
  EXPECT_ERROR(find({"a", "#N/A"}), "a.tsv:3: the label is '#N/A'");
  EXPECT_ERROR(find({"a", " "}), "a.tsv:3: the label is empty");
  EXPECT_ERROR(find({"1", "3.25", "0.5"}), "use --task regress");
  Names ids;
  while (ids.size() < 30)
    ids.push_back("row " + std::to_string(ids.size()));
  EXPECT_ERROR(find(ids), "30 different labels in 30 rows");
}

} // namespace
} // namespace cogway::runtime
