// Weights in and out of safetensors files.

#include "runtime/CPU/CpuDevice.h"
#include "runtime/Weights/Export.h"
#include "runtime/Weights/Folder.h"
#include "runtime/Weights/States.h"
#include "test/runtime/Fixture.h"
#include "test/runtime/ProgramBuilder.h"

#include <cmath>
#include <numeric>

namespace cogway::runtime {
namespace {

template <typename T>
std::string getBytes(const std::vector<T> &values) {
  return std::string(asChars(std::span(values)));
}

/// A safetensors file, made without the code under test, and left unaligned.
std::string makeFile(const std::string &header, const std::string &data) {
  return getBytes<uint64_t>({header.size()}) + header + data;
}

std::string describe(const std::string &name, const std::string &type,
                     int64_t size, int64_t begin, int64_t end) {
  return fmt::format(
      R"("{}": {{"dtype": "{}", "shape": [{}], "data_offsets": [{}, {}]}})",
      name, type, size, begin, end);
}

std::string makeOneTensor(const std::string &name,
                          const std::vector<float> &values) {
  int64_t size = std::ssize(values);
  return makeFile("{" + describe(name, "F32", size, 0, 4 * size) + "}",
                  getBytes(values));
}

Executor makeExecutor(int64_t sizeOfA) {
  ProgramBuilder builder;
  builder.addState("a", schema::Role::Parameter, {sizeOfA});
  builder.program.states.back()->aliases = {"tied"};
  builder.addState("b", schema::Role::Parameter, {2});
  builder.addState("moment", schema::Role::Optimizer, {2});
  return makeCpuExecutor(builder.build(), 1);
}

std::vector<float> readState(Executor &executor, const char *name,
                             size_t count) {
  std::vector<float> values(count);
  executor.readState(name, std::as_writable_bytes(std::span(values)));
  return values;
}

class WeightsTest : public FolderTest {
protected:
  Outcome load() {
    return capture([&] {
      StoredWeights(executor.getProgram(), "model").loadInto(executor, [&] {
        std::vector<float> fresh{9, 9};
        for (const char *name : {"a", "b"})
          executor.writeState(name, std::as_bytes(std::span(fresh)));
      });
      return 0;
    });
  }
  Outcome load(const std::string &contents) {
    writeFile("model/model.safetensors", contents);
    return load();
  }

  Executor executor = makeExecutor(4);
};

TEST_F(WeightsTest, WidensHalfPrecision) {
  Outcome outcome =
      load(makeFile("{" + describe("tied", "F16", 4, 1, 9) + "," +
                        describe("b", "BF16", 2, 9, 13) + "," +
                        describe("mask", "U8", 1, 0, 1) + "}",
                    "x" + getBytes<uint16_t>({0xc100, 0x0001, 0x7bff, 0xfc00,
                                              0x3fc0, 0xc000})));
  EXPECT_THAT(readState(executor, "a", 4),
              ElementsAre(-2.5, 0x1p-24, 65504, -INFINITY));
  EXPECT_THAT(readState(executor, "b", 2), ElementsAre(1.5, -2));
  EXPECT_THAT(outcome.err, HasSubstr("Unused: mask\n"));
  EXPECT_EQ(findNonFinite(executor, selectStates(executor.getProgram(),
                                                 {schema::Role::Parameter})),
            "a");
}

TEST_F(WeightsTest, StartsWhatIsMissingFresh) {
  Outcome outcome = load(makeOneTensor("a", {1, 2, 3, 4}));
  EXPECT_THAT(outcome.err, HasSubstr("starting fresh: b\n"));
  EXPECT_THAT(readState(executor, "a", 4), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(readState(executor, "b", 2), ElementsAre(9, 9));
}

TEST_F(WeightsTest, RefusesBadFiles) {
  std::string good = makeOneTensor("b", {1, 2});
  auto loadEntry = [&](const std::string &entry) {
    return load(makeFile("{" + entry + "}", "12345678"));
  };
  expectFailure(load(), "there is no such folder");
  expectFailure(load(""), "model.safetensors: the file is truncated");
  expectFailure(load(good.substr(0, 20)), "the file is truncated");
  expectFailure(load(good.substr(0, good.size() - 1)),
                "tensor 'b': the file is truncated");
  expectFailure(load("version https://git-lfs.github.com"), "git lfs pull");
  expectFailure(load(makeFile("{", "")), "header: invalid JSON");
  expectFailure(loadEntry(R"("b": 1)"), "must be an object");
  expectFailure(loadEntry(describe("b", "F32", 2, 8, 0)), "not a start and");
  expectFailure(loadEntry(describe("b", "F32", 2, 0, 4)), "its shape needs 8");
  expectFailure(loadEntry(describe("b", "I32", 2, 0, 8)), "has type I32");
  expectFailure(load(makeOneTensor("b", {1})),
                "tensor 'b' has shape [1], but the model needs [2]");
  expectFailure(load(makeOneTensor("c", {1})), "none of the model's weights");
}

TEST_F(WeightsTest, ReadsShardsInsideTheFolderOnly) {
  writeFile("model/1.safetensors", makeOneTensor("a", {1, 2, 3, 4}));
  writeFile("model/2.safetensors", makeOneTensor("b", {5, 6}));
  auto loadIndex = [&](const std::string &shard) {
    writeFile("model/model.safetensors.index.json",
              R"({"weight_map": {"a": "1.safetensors", "b": ")" + shard +
                  "\"}}");
    return load();
  };
  EXPECT_EQ(loadIndex("2.safetensors").status, 0);
  EXPECT_THAT(readState(executor, "b", 2), ElementsAre(5, 6));

  std::string hash = hashWeights("model");
  writeFile("model/2.safetensors", makeOneTensor("b", {5, 7}));
  EXPECT_NE(hashWeights("model"), hash);

  std::string outside = writeFile("3.safetensors", makeOneTensor("b", {0, 0}));
  expectFailure(loadIndex("../" + outside), "outside the model's folder");
  expectFailure(loadIndex(std::filesystem::absolute(outside)), "outside");
  expectFailure(loadIndex(outside), "cannot open model/3.safetensors");
}

TEST_F(WeightsTest, SaysHowToConvertAPickle) {
  writeFile("model/pytorch_model.bin", "");
  expectFailure(load(), "p = 'model'");
}

TEST_F(WeightsTest, WritesWhatItReads) {
  std::vector<float> values(200'001);
  std::iota(values.begin(), values.end(), 0.0F);
  Executor source = makeExecutor(std::ssize(values));
  source.writeState("a", std::as_bytes(std::span(values)));
  saveWeights({source}, ".");

  SafetensorsFile file("model.safetensors");
  EXPECT_EQ(file.getMetadata(), (Metadata{{"format", "pt"}}));
  ASSERT_EQ(file.getTensors().size(), 2U);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(file.find("a")->data.data()) % 8, 0U);
  Executor copy = makeExecutor(std::ssize(values));
  StoredWeights(copy.getProgram(), ".").loadInto(copy, [] {
    FAIL() << "nothing is missing";
  });
  EXPECT_TRUE(readState(copy, "a", values.size()) == values);
}

TEST_F(WeightsTest, AnAbandonedWriteLeavesNoTrace) {
  writeFile("file", "old");
  AtomicFile("file").write("new");
  EXPECT_EQ(readFile("file"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("."), {}), 1);
}

} // namespace
} // namespace cogway::runtime
