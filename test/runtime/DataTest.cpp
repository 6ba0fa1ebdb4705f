// Reading data, and making batches of it.

#include "runtime/Data/Dataset.h"
#include "runtime/Data/Prefetcher.h"
#include "runtime/Data/Sampler.h"
#include "test/runtime/Fixture.h"

#include <algorithm>
#include <array>
#include <set>

namespace cogway::runtime {
namespace {

class DataTest : public FolderTest {
protected:
  Batch read(const std::vector<std::string> &patterns) const {
    Dataset dataset(patterns, rules);
    Batch batch;
    for (int64_t index = 0; index < dataset.size(); ++index)
      batch.append(dataset.get(index, Random(0, Random::Use::Examples)));
    return batch;
  }

  DataRules rules{.maxLength = 4,
                  .vocabularySize = 256,
                  .classCount = 256,
                  .hasTokenizer = false};
};

TEST_F(DataTest, CutsTextIntoWindows) {
  Batch batch = read({writeFile("a.txt", "abcdefgh\xff")});
  EXPECT_THAT(batch.starts, ElementsAre(0, 4, 8, 9));
  EXPECT_EQ(batch.inputIds[4], 'e');
  EXPECT_EQ(batch.inputIds[8], 255);
  EXPECT_EQ(batch.labels, batch.inputIds);
  EXPECT_EQ(batch.labelCount, 6);
}

TEST_F(DataTest, RefusesTextThatTheModelWouldMisread) {
  writeFile("a.txt", "ab\nc\xc3\xa9");
  rules.vocabularySize = 128;
  EXPECT_ERROR(read({"a.txt"}), "a.txt:2: byte 195 is out of range");
  rules.hasTokenizer = true;
  rules.tokenizerFiles = {{"vocab.txt", "a\n"}};
  EXPECT_ERROR(read({"a.txt"}), "has no [UNK] token");
}

TEST_F(DataTest, ReadsTokenLines) {
  Batch batch = read(
      {writeFile("a.JSONL", "\xef\xbb\xbf"
                            R"({"input_ids": [1, 2, 3], "id": {"x": [1.5]}})"
                            "\r\n \r\n\n"
                            R"({"input_ids": [4, 5], "labels": [9, -100]})"
                            "\n"
                            R"({"input_ids": [], "labels": null})"
                            "\n"
                            R"({"input_ids": [999, 6, 7, 999, 999],)"
                            R"( "attention_mask": [0, 1, 1, 0, 0]})")});
  EXPECT_THAT(batch.starts, ElementsAre(0, 3, 5, 7));
  EXPECT_THAT(batch.inputIds, ElementsAre(1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT(batch.labels, ElementsAre(1, 2, 3, 9, -100, 6, 7));
  EXPECT_EQ(batch.labelCount, 3);
}

TEST_F(DataTest, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"input_ids": [1, 256]})", "token id 256 (input_ids[1])"},
      {R"({"input_ids": [-1]})", "token id -1"},
      {R"({"input_ids": [4294967297]})", "token id 4294967297"},
      {R"({"input_ids": [18446744073709551615]})", "input_ids[0] is not"},
      {R"({"input_ids": [1.5]})", "input_ids[0] is not"},
      {R"({"input_ids": [1e999]})", "invalid JSON: number overflow"},
      {R"({"input_ids": 1})", R"("input_ids" must be a list)"},
      {R"({"input_ids": [1], "labels": [-1]})", "label -1 (labels[0])"},
      {R"({"input_ids": [1], "labels": [256]})", "label 256"},
      {R"({"input_ids": [1], "labels": []})", R"("labels" has length 0)"},
      {R"({"input_ids": [1, 1, 1, 1, 1]})", "the example has 5 tokens"},
      {R"({"input_ids": [1], "attention_mask": [2]})",
       "attention_mask[0] is 2"},
      {R"({"input_ids": [1, 1, 1], "attention_mask": [1, 0, 1]})",
       "attention_mask[1] marks padding in the middle"},
      {R"({"words": "hi"})", "the row has no column for the text"},
      {R"({"input_ids": [1)", "invalid JSON: syntax error"},
      {"[1]", "expected a JSON object"},
      {std::string(100'000, '['), "invalid JSON"},
  };
  for (const auto &[line, cause] : cases) {
    writeFile("a.jsonl", "{\"input_ids\": [1]}\n\n" + line);
    EXPECT_ERROR(read({"a.jsonl"}), "a.jsonl:3: " + cause);
  }
}

TEST_F(DataTest, ExpandsGlobsInOrder) {
  writeFile("b.txt", "b");
  writeFile("ab.txt", "");
  writeFile("a.txt", "a");
  writeFile("[c]", "c");
  EXPECT_THAT(read({"[c]", "*.txt"}).inputIds, ElementsAre('c', 'a', 'b'));
}

TEST_F(DataTest, RefusesWhatItCannotRead) {
  EXPECT_ERROR(read({"*.txt"}), "no file matches *.txt");
  EXPECT_ERROR(read({"a.txt"}), "cannot open a.txt: No such file");
  EXPECT_ERROR(read({"."}), "it is a folder");
  EXPECT_ERROR(read({writeFile("a.txt", "")}), "a.txt: the data is empty");
  EXPECT_ERROR(read({writeFile("a.CSV", "a,b")}), "It has 'a', 'b'");
  EXPECT_ERROR(read({writeFile("a.csv", "type,body\ntext,a\ntext,b")}),
               "a.csv:1: the table's header has no column");
  EXPECT_ERROR(read({writeFile("a.xlsx", "PK")}), "a spreadsheet's own");
  EXPECT_ERROR(read({writeFile("a.jsonl.zst", "x")}), "Zstandard");
  EXPECT_ERROR(read({writeFile("a.txt", "\x1f\x8b\x08")}), "gzip");
}

Batch makeBatch(const std::vector<size_t> &lengths) {
  Batch batch;
  for (size_t length : lengths) {
    Example example;
    example.ids.resize(length);
    example.predictions.resize(length / 2);
    batch.append(example);
  }
  return batch;
}

TEST(BatchTest, MicroBatchesRespectBothBounds) {
  Batch batch = makeBatch({1, 2, 1, 1, 5, 4});
  auto take = [&](int64_t first) {
    MicroBatch part = batch.takeMicroBatch(first, {.examples = 3, .tokens = 6});
    return std::array{part.examples, part.tokens, part.longest};
  };
  EXPECT_THAT(take(0), ElementsAre(3, 4, 2));
  EXPECT_THAT(take(3), ElementsAre(2, 6, 5));
  EXPECT_THAT(take(5), ElementsAre(1, 4, 4));
}

TEST(BatchTest, MicroBatchesRespectTheBoundOnPredictions) {
  Batch batch = makeBatch({1, 4, 2, 2});
  MicroBatch part = batch.takeMicroBatch(0, {9, 99, 3});
  EXPECT_EQ(part.examples, 3);
  EXPECT_EQ(part.predictions, 3);
}

TEST(BatchTest, RowKeysDependOnlyOnSeedStepExampleAndPosition) {
  Batch batch = makeBatch({50, 50});
  std::set<int32_t> keys;
  for (auto [seed, step] : {std::pair(1, 2), {2, 1}, {1, 1}}) {
    batch.drawRowKeys(seed, step);
    keys.insert(batch.rowKeys.begin(), batch.rowKeys.end());
  }
  EXPECT_EQ(keys.size(), 300U);

  Batch shorter = makeBatch({1, 2});
  shorter.drawRowKeys(1, 1);
  EXPECT_THAT(shorter.rowKeys, ElementsAre(batch.rowKeys[0], batch.rowKeys[50],
                                           batch.rowKeys[51]));
}

std::vector<int64_t> takeSteps(Sampler &sampler, int64_t first, int64_t last) {
  std::vector<int64_t> examples;
  for (int64_t step = first; step <= last; ++step)
    std::ranges::copy(sampler.getExamples(step), std::back_inserter(examples));
  return examples;
}

TEST(SamplerTest, KeepsFileOrderWithoutASeed) {
  Sampler all(5, {2, false, std::nullopt});
  EXPECT_THAT(takeSteps(all, 1, 4), ElementsAre(0, 1, 2, 3, 4, 0, 1));
  Sampler dropping(5, {2, true, std::nullopt});
  EXPECT_THAT(takeSteps(dropping, 1, 3), ElementsAre(0, 1, 2, 3, 0, 1));
  EXPECT_ERROR(Sampler(1, {2, true, 0}), "--drop-last leaves nothing");
}

TEST(SamplerTest, ShufflesEachEpochAfresh) {
  Sampler sampler(10, {3, false, 7});
  std::vector<int64_t> second = takeSteps(sampler, 5, 8);
  std::vector<int64_t> first = takeSteps(sampler, 1, 4);
  // Checkpoints rely on this order: to change it, raise their version.
  EXPECT_THAT(first, ElementsAre(8, 6, 4, 0, 2, 3, 1, 9, 7, 5));
  EXPECT_NE(second, first);
  EXPECT_TRUE(std::ranges::is_permutation(second, first));
  EXPECT_EQ(takeSteps(sampler, 5, 8), second);
  Sampler reseeded(10, {3, false, 8});
  EXPECT_NE(takeSteps(reseeded, 1, 4), first);
}

TEST(SamplerTest, FillsBatchesUpToEachLimit) {
  std::vector<Lengths> lengths{{6, 1}, {4, 1}, {1, 9}, {1, 2},
                               {1, 1}, {1, 1}, {1, 1}};
  auto measure = [&](int64_t, int64_t example) { return lengths[example]; };
  Sampler all(7, {3, false, std::nullopt, 10}, measure);
  EXPECT_THAT(all.getExamples(1), ElementsAre(0, 1));
  EXPECT_THAT(all.getExamples(2), ElementsAre(2));
  EXPECT_THAT(all.getExamples(3), ElementsAre(3, 4, 5));
  EXPECT_THAT(all.getExamples(4), ElementsAre(6));
  EXPECT_EQ(all.countSteps(1.3), 6);

  auto countFull = [&](int64_t examples) {
    return Sampler(examples, {3, true, std::nullopt, 10}, measure)
        .countSteps(1);
  };
  EXPECT_EQ(countFull(7), 3);
  EXPECT_EQ(countFull(6), 3);
  EXPECT_EQ(countFull(2), 1);
  EXPECT_ERROR(countFull(1), "--drop-last leaves nothing");
}

TEST(SamplerTest, FindsAnyStepOfEpochsThatDifferInLength) {
  int64_t measured = 0;
  auto measure = [&](int64_t, int64_t example) {
    ++measured;
    return Lengths{example % 10 + 1};
  };
  Sampler::Options options{30, false, 7, 10};
  Sampler inTurn(30, options, measure);
  Sampler single(30, {1, false, 7});
  int64_t steps = inTurn.countSteps(5);
  EXPECT_EQ(takeSteps(inTurn, 1, steps), takeSteps(single, 1, 150));
  // Once to count and once to take, and twice if it does not fit a batch.
  EXPECT_LE(measured, 4 * 150);

  std::set<int64_t> epochLengths;
  for (int64_t step = steps; step > 0; --step) {
    Sampler resumed(30, options, measure);
    EXPECT_EQ(takeSteps(resumed, step, step), takeSteps(inTurn, step, step));
    Sampler::Epoch epoch = resumed.findEpoch(step);
    EXPECT_EQ(epoch.firstStep == step, resumed.locate(step).first == 0);
    epochLengths.insert(epoch.steps);
  }
  EXPECT_GT(epochLengths.size(), 1);
}

TEST(PrefetcherTest, DeliversStepsInOrderAndThenTheError) {
  Prefetcher prefetcher(3, [](int64_t step, Batch &batch) {
    if (step == 200)
      fail("the disk is on fire");
    batch.inputIds.push_back(static_cast<int32_t>(step));
  });
  for (int step = 3; step < 200; ++step)
    ASSERT_THAT(prefetcher.take().inputIds, ElementsAre(step));
  EXPECT_ERROR(prefetcher.take(), "on fire");
}

} // namespace
} // namespace cogway::runtime
