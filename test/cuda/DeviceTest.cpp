// The CUDA device's launches, graphs and copies.

#include "runtime/ABI/Names.h"
#include "runtime/CUDA/Graphs.h"
#include "runtime/Model/Model.h"
#include "test/cuda/GpuBuilder.h"

#include <thread>

namespace cogway::runtime {
namespace {

using standin::Counters;

class DeviceTest : public GpuTest {
protected:
  DeviceTest() { builder.addDimension("N", 300); }

  /// `out = in + 10`, over `N`.
  schema::KernelT &addAddition() {
    schema::Binding in = builder.addPort(entry.inputs, "in", {{0, "N"}});
    schema::Binding out = builder.addPort(entry.outputs, "out", {{0, "N"}});
    return builder.addKernel(entry.commands, makeAddPtx(), {in, out}, {10});
  }

  /// The same over `T`, in chunks of `N`.
  void addChunkedAddition(int64_t chunk, int64_t rows) {
    builder.program.dimensions[0]->bound = chunk;
    builder.addDimension("T", rows);
    auto inChunks = [&](schema::Binding whole) {
      return schema::Binding(whole.offset(), whole.bytes(), 4 * chunk);
    };
    schema::Binding in = builder.addPort(entry.inputs, "in", {{0, "T"}});
    schema::Binding out = builder.addPort(entry.outputs, "out", {{0, "T"}});
    builder.addKernel(builder.addRepeat(entry.commands, {0, "T"}, "N"),
                      makeAddPtx(), {inChunks(in), inChunks(out)}, {10});
  }

  void checkAddition(Executor &executor, std::string_view dimension, int size) {
    executor.setDimension(dimension, size);
    write(executor, "in", countFrom(++first, size));
    executor.call("main");
    EXPECT_EQ(read(executor, "out"), countFrom(first + 10, size));
  }

  GpuBuilder builder;
  schema::EntryT &entry = builder.addEntry("main");
  /// Each check has values of its own, so that stale results fail it.
  float first = 0;
};

TEST_F(DeviceTest, OneGraphServesEverySize) {
  addAddition();
  Executor executor = builder.makeExecutor();
  checkAddition(executor, "N", 5);
  EXPECT_EQ(count(&Counters::graphCaptures), 0);
  for (int size : {300, 0, 129, 1})
    checkAddition(executor, "N", size);
  EXPECT_EQ(count(&Counters::graphCaptures), 1);
  EXPECT_EQ(count(&Counters::graphReplays), 4);
}

TEST_F(DeviceTest, RunsStagesInOrder) {
  schema::Binding sum = builder.addPort(entry.outputs, "sum", {{0, "N"}});
  schema::KernelT &kernel =
      builder.addKernel(entry.commands, makeAddPtx(), {sum, sum}, {3});
  // A second function in the module, which doubles the first element.
  std::string second = makePtx(R"(
  setp.ne.s32 %p, %index, 0;
  @%p bra END;
  ld.global.f32 %f0, [%first];
  add.rn.f32 %f0, %f0, %f0;
  st.global.f32 [%first], %f0;)");
  GpuBuilder::addStage(kernel, kernel.ptx + ".visible .entry twice" +
                                   second.substr(second.find("(.param")));
  kernel.stages[1]->function = "twice";
  Executor executor = builder.makeExecutor();
  executor.setDimension("N", 2);
  executor.call("main");
  EXPECT_THAT(read(executor, "sum"), ElementsAre(6, 3));
}

TEST_F(DeviceTest, RepeatsHaveAGraphForEachIterationCount) {
  addChunkedAddition(4, 11);
  Executor executor = builder.makeExecutor();
  for (int rows : {9, 11, 10})
    checkAddition(executor, "T", rows);
  EXPECT_EQ(count(&Counters::graphCaptures), 1);
  for (int rows : {8, 5, 8, 6, 0, 0, 11})
    checkAddition(executor, "T", rows);
  // The whole chunks, the last and the call itself now all differ.
  executor.setDimension("N", 2);
  for (int rows : {11, 9})
    checkAddition(executor, "T", rows);
}

TEST_F(DeviceTest, ForgetsTheGraphUnusedForLongest) {
  constexpr int kMost = cuda::Graphs::kMostCalls;
  addChunkedAddition(1, kMost + 1);
  builder.program.executable->kernels[0]->stages[0]->blocks = 1;
  Executor executor = builder.makeExecutor();
  for (int rows : {1, 1, 2, 2, 1})
    checkAddition(executor, "T", rows);
  for (int rows = 3; rows <= kMost + 1; ++rows)
    checkAddition(executor, "T", rows);
  EXPECT_EQ(count(&Counters::graphReplays), 3);
  checkAddition(executor, "T", 1);
  EXPECT_EQ(count(&Counters::graphReplays), 4);
  checkAddition(executor, "T", 2);
  EXPECT_EQ(count(&Counters::graphReplays), 4);
}

TEST_F(DeviceTest, CallsQueueUpThoughTheyShareTheirPorts) {
  schema::Binding in = builder.addPort(entry.inputs, "in", {{0, "N"}});
  builder.addPort(entry.outputs, "out", {{0, "N"}});
  entry.outputs[0]->offset = in.offset();
  builder.addKernel(entry.commands, makeAddPtx(), {in, in}, {10});
  Executor executor = builder.makeExecutor();
  // Enough rounds for the stand-in to try both of its orders.
  for (int round = 1; round <= 16; ++round) {
    std::vector<Floats> outputs{Floats(7), Floats(3), Floats(200)};
    for (Floats &output : outputs) {
      executor.setDimension("N", std::ssize(output));
      write(executor, "in", countFrom(round + output.size(), output.size()));
      executor.call("main");
      executor.requestOutput("main", "out",
                             std::as_writable_bytes(std::span(output)));
    }
    executor.wait();
    for (const Floats &output : outputs)
      EXPECT_EQ(output, countFrom(round + output.size() + 10, output.size()));
    EXPECT_EQ(count(&Counters::hostWaits), round);
  }
}

TEST_F(DeviceTest, StatesStartAtZeroAndMayOutgrowTheStaging) {
  constexpr int kSize = 5'000'001;
  builder.addState("big", schema::Role::Parameter, {kSize});
  Executor executor = builder.makeExecutor();
  int64_t allocations = count(&Counters::allocations);
  Floats values(kSize, 1);
  auto bytes = std::as_writable_bytes(std::span(values));
  executor.readState("big", bytes);
  EXPECT_TRUE(values == Floats(kSize, 0));

  const Floats written = countFrom(0, kSize);
  executor.writeState("big", std::as_bytes(std::span(written).subspan(1)), 4);
  executor.readState("big", bytes);
  EXPECT_TRUE(values == written);
  EXPECT_EQ(count(&Counters::allocations), allocations);
}

TEST_F(DeviceTest, OptsInToLargeSharedMemory) {
  addAddition().stages[0]->shared_bytes = 200 << 10;
  Executor executor = builder.makeExecutor();
  checkAddition(executor, "N", 3);
}

TEST_F(DeviceTest, MovesBetweenThreads) {
  addAddition();
  std::optional<Executor> executor;
  std::jthread([&] { executor.emplace(builder.makeExecutor()); }).join();
  std::jthread([&] { checkAddition(*executor, "N", 3); }).join();
  std::jthread([&] { executor.reset(); }).join();
}

TEST_F(DeviceTest, ProfilesEachKernel) {
  addChunkedAddition(4, 11);
  builder.addKernel(entry.commands, makePtx(R"(
SPIN:
  sub.s32 %scalar, %scalar, 1;
  setp.gt.s32 %p, %scalar, 0;
  @%p bra SPIN;)"),
                    {{}, {}}, {50'000});
  Executor executor = builder.makeExecutor();
  checkAddition(executor, "T", 11);
  executor.setProfiling(true);
  for (int rows : {11, 5, 11})
    checkAddition(executor, "T", rows);
  std::span<const KernelTotals> profile = executor.getProfile().getKernels();
  EXPECT_EQ(profile[0].calls, 8);
  EXPECT_EQ(profile[1].calls, 3);
  EXPECT_GT(profile[0].seconds, 0);
  EXPECT_GT(profile[1].seconds, profile[0].seconds);
}

TEST_F(DeviceTest, NamesRangesOnlyForAProfiler) {
  addAddition();
  auto getRanges = [&] {
    return capture([&] {
             Executor executor = builder.makeExecutor();
             checkAddition(executor, "N", 3);
             return 0;
           })
        .err;
  };
  EXPECT_EQ(getRanges(), "");
  setVariable("NVTX_INJECTION64_PATH", "profiler.so");
  EXPECT_EQ(getRanges(), "nvtx: main\nnvtx:   kernel0\nnvtx: wait\n");
  setVariable("COGWAY_LIBNVTX", "absent.so");
  EXPECT_THAT(getRanges(), testing::StartsWith("warning: cannot load libnvtx"));
}

TEST_F(GpuTest, AStepOfManyMicroBatchesWaitsOnce) {
  GpuBuilder builder;
  builder.addDimension(abi::dimension::kTokens, 4);
  builder.addDimension(abi::dimension::kExamples, 1);
  auto &recipe = builder.program.recipe = std::make_unique<schema::RecipeT>();
  recipe->task = "causal-lm";
  recipe->batch_size = recipe->max_length = 4;
  recipe->vocabulary_size = recipe->class_count = 100;

  // The loss is the first id plus the token count. So is the gradient's norm,
  // for the last micro-batch.
  schema::Binding state =
      builder.addState("last", schema::Role::Accumulator, {});
  std::string score = makePtx(R"(
  setp.ne.s32 %p, %index, 0;
  @%p bra END;
  ld.global.u32 %r0, [%first];
  add.s32 %r0, %r0, %count;
  cvt.rn.f32.s32 %f0, %r0;
  st.global.f32 [%second], %f0;)");
  schema::EntryT &accumulate = builder.addEntry(abi::entry::kAccumulate);
  schema::Binding ids = builder.addPort(
      accumulate.inputs, abi::input::kInputIds, {{0, abi::dimension::kTokens}});
  schema::Binding loss =
      builder.addPort(accumulate.outputs, abi::output::kLoss);
  builder.addKernel(accumulate.commands, score, {ids, loss});
  builder.addKernel(accumulate.commands, score, {ids, state});
  schema::EntryT &update = builder.addEntry(abi::entry::kUpdate);
  builder.addPort(update.outputs, abi::output::kGradNorm);
  update.outputs[0]->offset = state.offset();

  Model model(builder.makeExecutor());
  int64_t allocations = count(&Counters::allocations);
  for (int step = 1; step <= 4; ++step) {
    Batch batch;
    for (size_t length : {2, 4, 3}) {
      Example example;
      example.ids = example.labels = std::vector<int32_t>(length, 10 * step);
      batch.append(example);
    }
    StepResult result = model.train(batch, {});
    EXPECT_EQ(result.scores.loss, 30 * step + 9);
    EXPECT_EQ(result.gradNorm, 10 * step + 3);
    EXPECT_EQ(count(&Counters::hostWaits), step);
  }
  EXPECT_EQ(count(&Counters::allocations), allocations);
}

} // namespace
} // namespace cogway::runtime
