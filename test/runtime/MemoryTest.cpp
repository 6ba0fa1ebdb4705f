// What keeps memory from growing with the data must not change the data.

#include "runtime/Data/Sampler.h"
#include "runtime/Memory/Resident.h"
#include "runtime/Memory/Spool.h"
#include "runtime/Records/RecordStream.h"
#include "runtime/Support/Random.h"
#include "test/runtime/Fixture.h"

#include <algorithm>
#include <numeric>

namespace cogway::runtime {
namespace {

std::vector<int64_t> shuffleWhole(int64_t size, Random random) {
  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(order);
  return order;
}

TEST(ShuffledPartTest, IsThatPartOfTheWholeShuffle) {
  for (int64_t size = 1; size < 24; ++size) {
    Random random(size, Random::Use::Shuffle);
    std::vector<int64_t> whole = shuffleWhole(size, random);
    for (int64_t first = 0; first < size; ++first)
      for (int64_t end = first + 1; end <= size; ++end)
        ASSERT_EQ(random.getShuffledPart(size, first, end - first),
                  std::vector(whole.begin() + first, whole.begin() + end));
  }
}

// A checkpoint holds no position in the data, so this order can never change.
TEST(ShuffledPartTest, MakesUpTheEpochOfALargeDataSet) {
  constexpr int64_t kExamples = 150'001, kSeed = 7;
  Sampler sampler(kExamples, {1000, false, kSeed});
  std::vector<int64_t> taken;
  for (int64_t step = 1; step <= sampler.countSteps(1); ++step)
    std::ranges::copy(sampler.getExamples(sampler.countSteps(1) + step),
                      std::back_inserter(taken));
  EXPECT_TRUE(
      taken ==
      shuffleWhole(kExamples, Random(kSeed, Random::Use::Shuffle).split(1)));
}

TEST(SpoolTest, ActsAsAnArrayOnBothSidesOfItsFile) {
  Random random(0, Random::Use::Sampling);
  Spool spool;
  std::string mirror;
  for (int round = 0; round < 200; ++round) {
    std::string piece(1 + random.nextBelow(40'000), static_cast<char>(round));
    spool.append(std::as_bytes(std::span(piece)));
    mirror += piece;

    // Near the end, where the file gives way to memory.
    auto drawStart = [&] {
      size_t room = std::min<size_t>(mirror.size() - piece.size(), 200'000);
      return mirror.size() - piece.size() - random.nextBelow(room + 1);
    };
    std::iota(piece.begin(), piece.end(), uint8_t{0});
    size_t start = drawStart();
    spool.overwrite(static_cast<int64_t>(start),
                    std::as_bytes(std::span(piece)));
    mirror.replace(start, piece.size(), piece);

    start = drawStart();
    spool.read(static_cast<int64_t>(start),
               std::as_writable_bytes(std::span(piece)));
    ASSERT_TRUE(piece == mirror.substr(start, piece.size())) << round;
  }
  std::string whole(spool.size(), 0);
  spool.read(0, std::as_writable_bytes(std::span(whole)));
  EXPECT_TRUE(whole == mirror);
}

using StreamingTest = FolderTest;

TEST_F(StreamingTest, ShufflesRecordsOfAnySizeThroughASmallResidentBuffer) {
  constexpr int64_t kRecords = 3000;
  auto makeRecord = [](int64_t number) {
    return std::to_string(number) +
           std::string(number * number % 30'011,
                       static_cast<char>('a' + number % 26));
  };
  {
    AtomicFile file("a.tfrecord");
    for (int64_t number = 0; number < kRecords; ++number)
      file.write(frameRecord(makeRecord(number)));
    file.commit();
  }
  // The buffer holds 30 MB.
  int64_t before = getResidentBytes();
  RecordStream stream({"a.tfrecord"}, kRecords, {{0, 0, 2000}});
  EXPECT_LT(getResidentBytes() - before, 4 << 20);

  std::vector<int64_t> numbers;
  for (int64_t count = 0; count < kRecords; ++count) {
    const std::string &record = stream.take();
    ASSERT_TRUE(record == makeRecord(numbers.emplace_back(std::stoll(record))));
  }
  EXPECT_FALSE(std::ranges::is_sorted(numbers));
  std::ranges::sort(numbers);
  EXPECT_EQ(std::ranges::adjacent_find(numbers), numbers.end());
}

} // namespace
} // namespace cogway::runtime
