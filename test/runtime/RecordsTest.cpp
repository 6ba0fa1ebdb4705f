// Reading and shuffling TFRecord files.

#include "runtime/Data/Batch.h"
#include "runtime/Data/Loader.h"
#include "test/runtime/Encoder.h"
#include "test/runtime/Fixture.h"

#include <zlib.h>

#include <algorithm>
#include <set>

namespace cogway::runtime {
namespace {

class RecordsTest : public FolderTest {
protected:
  static std::string makeRecords(int64_t first, int64_t end) {
    std::string bytes;
    for (int64_t number = first; number < end; ++number)
      bytes += PaddedExample(number).getRecord();
    return bytes;
  }

  Dataset open(const std::string &pattern) const {
    return {{&pattern, 1}, rules};
  }

  /// The numbers of the examples in some steps of 10.
  static std::vector<int64_t> take(const Dataset &data,
                                   std::optional<uint64_t> seed, int64_t first,
                                   int64_t last,
                                   const Group &group = getLoneGroup()) {
    Loader loader(data,
                  {{10, false, seed}, 4, Random(0, Random::Use::Examples)});
    std::vector<int64_t> numbers;
    for (int64_t step = first; step <= last; ++step)
      loader.load(
          step,
          [&](const Example &example) {
            numbers.push_back(example.ids[1] * 10 + example.ids[2]);
          },
          group);
    return numbers;
  }

  DataRules rules = Encoder().getRules();
};

TEST_F(RecordsTest, FramesAsTensorFlowDoes) {
  // The CRC-32C of these digits is 0xe3069283, which is 0xc78ab0e5 once masked.
  EXPECT_THAT(frameRecord("123456789"),
              testing::EndsWith("123456789\xe5\xb0\x8a\xc7"));
}

TEST_F(RecordsTest, RefusesATokenBudget) {
  Dataset data = open(writeFile("a", PaddedExample(12).getRecord(true)));
  EXPECT_ERROR(Loader(data, Loader::forEvaluation(1, 99)),
               "a: TFRecords are streamed, so --batch-tokens");
}

TEST_F(RecordsTest, DropsPaddingAndKeepsWeights) {
  PaddedExample padded(12);
  padded.weights = {0.5F, 2, 0};
  for (bool isPacked : {true, false}) {
    Dataset data = open(writeFile("unnamed", padded.getRecord(isPacked)));
    Batch batch;
    Loader(data, Loader::forEvaluation(1)).load(1, [&](const Example &example) {
      batch.append(example);
    });
    EXPECT_THAT(batch.inputIds, ElementsAre(2, 1, 2, 3));
    EXPECT_THAT(batch.tokenTypes, ElementsAre(0, 0, 1, 1));
    EXPECT_THAT(batch.predictionRows, ElementsAre(1, 2));
    EXPECT_THAT(batch.predictionLabels, ElementsAre(9, 5));
    EXPECT_THAT(batch.predictionWeights, ElementsAre(2, 0.5F));
    EXPECT_EQ(batch.labelCount, 2.5);
  }
}

TEST_F(RecordsTest, ReadsGzipAndListsOfGlobs) {
  std::string bytes = makeRecords(0, 2);
  gzFile file = gzopen("z.gz", "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  writeFile("a.tfrecord-00000-of-00002", "");
  writeFile("a.tfrecord-00001-of-00002", makeRecords(2, 3));
  EXPECT_THAT(take(open("z.gz,a.*"), std::nullopt, 1, 2),
              ElementsAre(0, 1, 2, 0, 1, 2));
  EXPECT_ERROR(open("z.gz,b*"), "no file matches b*");
  EXPECT_ERROR(open("z.gz," + writeFile("b.jsonl", PaddedExample(0).getLine())),
               "cannot be mixed");
  std::string whole = readFile("z.gz");
  EXPECT_ERROR(
      open(writeFile("c.tfrecord.gz", whole.substr(0, whole.size() - 4))),
      "the gzip stream is cut short");
}

/// One of three ranks, which a loader asks only for its place.
struct Third final : Group {
  explicit Third(int place) {
    rank = place;
    size = 3;
  }
  void start(const Collective &) override {}
  void wait() override {}
  void abandon() noexcept override {}
  void broadcast(std::span<std::byte>, int) override {}
  void send(std::span<std::byte>, int, int) override {}

protected:
  void gatherBytes(std::span<const std::byte>, std::span<std::byte>) override {}
};

TEST_F(RecordsTest, RanksShareEachBatch) {
  Dataset data = open(writeFile("a.tfrecord", makeRecords(0, 30)));
  std::vector<int64_t> all = take(data, 1, 1, 3);
  for (auto [rank, first, count] :
       {std::array{0, 0, 4}, std::array{1, 4, 3}, std::array{2, 7, 3}}) {
    std::vector<int64_t> own;
    for (int step = 0; step < 3; ++step)
      std::copy_n(all.begin() + first + step * 10L, count,
                  std::back_inserter(own));
    EXPECT_EQ(take(data, 1, 1, 3, Third(rank)), own);
  }
}

TEST_F(RecordsTest, ShufflesShardsAndResumesAnywhere) {
  for (int64_t shard = 0; shard < 20; ++shard)
    writeFile(fmt::format("{:02}.tfrecord", shard),
              makeRecords(shard * 10, shard * 10 + 10));
  Dataset data = open("*.tfrecord");
  std::vector<int64_t> first = take(data, 1, 1, 20);
  std::vector<int64_t> second = take(data, 1, 21, 40);
  EXPECT_TRUE(
      std::ranges::is_permutation(first, take(data, std::nullopt, 1, 20)));
  EXPECT_TRUE(std::ranges::is_permutation(first, second));
  EXPECT_NE(first, second);
  EXPECT_EQ(take(data, 1, 28, 40),
            std::vector(second.begin() + 70, second.end()));

  std::set<int64_t> shards;
  for (int64_t number : std::span(first).first(60))
    shards.insert(number / 10);
  EXPECT_EQ(shards.size(), 8U);
  EXPECT_GT(*shards.rbegin(), 7);
}

TEST_F(RecordsTest, NamesTheRecordAndTheCause) {
  auto expectFault = [&](const std::string &record, const std::string &cause) {
    writeFile("a.tfrecord", makeRecords(0, 1) + record);
    EXPECT_ERROR(open("a.tfrecord"), "a.tfrecord: record 2: " + cause);
  };
  auto change = [](const std::string &name,
                   const std::vector<int64_t> &values) {
    PaddedExample example(2);
    example.integers[name] = values;
    if (values.empty())
      example.integers.erase(name);
    return example.getRecord();
  };
  std::string good = makeRecords(1, 2);
  expectFault("\x01" + good.substr(1), "the checksum of its length is wrong");
  expectFault(std::string(good).replace(20, 1, "!"),
              "the checksum of its data is wrong");
  expectFault(good.substr(0, 30), "the file is truncated");
  expectFault(frameRecord("\x0a\x7f"), "it is not a tf.train.Example");
  expectFault(change("input_mask", {}),
              R"(the feature "input_mask" is missing)");
  expectFault(change("segment_ids", {0}), R"("segment_ids" has length 1)");
  expectFault(change("segment_ids", {0, 2, 0, 0, 0, 0}), "token type 2");
  expectFault(change("masked_lm_positions", {4, 1, 0}),
              "position 4 (masked_lm_positions[0]) is outside");
  expectFault(change("masked_lm_ids", {1, 32, 0}), "label 32");
  expectFault(change("next_sentence_labels", {2}),
              "next_sentence_labels 2 is out of range");
  rules.maxPredictions = 1;
  expectFault(good, "the example has 2 scored positions, but the bound "
                    "(--max-predictions) is 1");
}

} // namespace
} // namespace cogway::runtime
