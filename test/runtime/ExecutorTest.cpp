// Loading programs, and running them on the CPU.

#include "runtime/CPU/CpuDevice.h"
#include "runtime/Support/Random.h"
#include "runtime/Support/Stopwatch.h"
#include "test/runtime/Bigram.h"
#include "test/runtime/Fixture.h"

#include <array>
#include <atomic>
#include <chrono>
#include <ctime>
#include <limits>
#include <set>
#include <thread>

namespace cogway::runtime {
namespace {

using namespace std::chrono_literals;

/// The error from loading a valid program after `damage`.
std::string
getLoadError(const std::function<void(schema::ProgramT &)> &damage) {
  ProgramBuilder builder = Bigram().assemble();
  damage(builder.program);
  return getError([&] { builder.build(); });
}

#define EXPECT_REJECTED(edit, text)                                            \
  EXPECT_THAT(getLoadError([](schema::ProgramT &program) { program.edit; }),   \
              HasSubstr(text))

TEST(ProgramTest, RejectsWhatIsOutOfRange) {
  EXPECT_REJECTED(version = schema::Version::Unknown, "format version 0");
  EXPECT_REJECTED(arena_bytes = -1, "the arena's size is -1");
  EXPECT_REJECTED(dimensions[0]->bound = -1, "dimension 'B': the bound");
  EXPECT_REJECTED(dimensions[1]->name = "B", "used twice");
  EXPECT_REJECTED(states[0]->offset = 1 << 30, "state 'table': 1024 bytes at");
  EXPECT_REJECTED(states[0]->offset = INT64_MAX, "does not fit in 64 bits");
  EXPECT_REJECTED(states[0]->shape[0] = 17, "its shape needs 1088");
  EXPECT_REJECTED(states[0]->shape[0] = -16, "negative size");
  EXPECT_REJECTED(entries[1]->inputs[0]->bytes = 4, "input 'input_ids'");
  EXPECT_REJECTED(entries[1]->outputs[0]->offset = -64, "output 'loss'");
  EXPECT_REJECTED(entries[1]->inputs[0]->shape[0]->terms[1]->dimensions[0] = 3,
                  "there is no dimension 3");
  EXPECT_REJECTED(entries[0]->commands[0]->action.AsDispatch()->kernel = 5,
                  "kernel is 5, outside [0, 4]");
  EXPECT_REJECTED(executable->kernels[0]->offset = 80, "the offset is 80");
  EXPECT_REJECTED(recipe->batch_size = 0, "the batch size is 0");
  EXPECT_REJECTED(recipe->files[0]->name = "a/b", "not a plain file name");
}

TEST(ProgramTest, RejectsBadRepeats) {
  ProgramBuilder builder;
  builder.addDimension("C", 2);
  builder.program.arena_bytes = 256;
  CommandList &body =
      builder.addRepeat(builder.addEntry("main").commands, {11}, "C");
  builder.addDispatch(body, nullptr, {{0, 64, 64}});
  EXPECT_ERROR(builder.build(), "offset 320 are outside the arena");
  body.clear();
  builder.addRepeat(body, {1}, "C");
  EXPECT_ERROR(builder.build(), "repeats are nested");
  builder.program.dimensions[0]->bound = 0;
  EXPECT_ERROR(builder.build(), "chunk is empty");
}

TEST(ProgramTest, RejectsBadCollectives) {
  ProgramBuilder builder;
  builder.program.arena_bytes = 256;
  CommandList &commands = builder.addEntry("main").commands;
  auto add = [&](auto action) -> auto & {
    commands.push_back(std::make_unique<schema::CommandT>());
    commands.back()->action.Set(std::move(action));
    return commands.back()->action;
  };
  add(schema::WaitT());
  EXPECT_ERROR(builder.build(), "a collective that it has not started");
  commands.clear();
  schema::StartT &start = *add(schema::StartT()).AsStart();
  start.kind = schema::CollectiveKind::AllGather;
  schema::TransferT &transfer =
      *start.transfers.emplace_back(std::make_unique<schema::TransferT>());
  transfer.part = builder.makeExtent({32});
  transfer.whole = builder.makeExtent({64});
  EXPECT_ERROR(builder.build(), "does not wait for all of its collectives");
  add(schema::WaitT());
  EXPECT_ERROR(makeCpuExecutor(builder.build(), 1).call("main"),
               "the program is for more than 1 rank");
  transfer.destination = 64;
  EXPECT_ERROR(builder.build(), "256 bytes at offset 64 are outside the arena");
}

TEST(ProgramTest, SurvivesDamage) {
  const std::vector<uint8_t> intact = Bigram().assemble().serialize();
  EXPECT_ERROR(Program({}), "not in Cogway's format");
  EXPECT_ERROR(Program({intact.begin(), intact.end() - 64}), "damaged");
  Random random(1, Random::Use::Sampling);
  int rejected = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<uint8_t> bytes = intact;
    bytes[random.nextBelow(bytes.size())] ^= 1 << random.nextBelow(8);
    if (getError([&] { Program{bytes}; }).starts_with("invalid program"))
      ++rejected;
  }
  EXPECT_GT(rejected, 1000);
}

TEST(CpuTest, NamesWhatTheCpuLacks) {
  ProgramBuilder builder;
  builder.program.executable->features = {"time-travel"};
  EXPECT_ERROR(makeCpuExecutor(builder.build()), "this CPU lacks time-travel");
  builder.program.executable->architecture = "vax";
  EXPECT_ERROR(makeCpuExecutor(builder.build()), "compiled for test (vax)");
}

TEST(CpuTest, ReportsAnArenaThatCannotBeHad) {
  ProgramBuilder builder;
  builder.program.arena_bytes = int64_t{1} << 48;
  EXPECT_ERROR(makeCpuExecutor(builder.build()), "cannot allocate 256.0 TiB");
}

/// Each of as many workgroups as dimension 0 sets one element of the output to
/// that of the input, plus the scalar.
int64_t addScalar(void *const *buffers, const int64_t *dimensions,
                  const int32_t *scalars, void *, int64_t, int64_t workgroup) {
  if (workgroup != abi::kCountWorkgroups)
    static_cast<int32_t *>(buffers[1])[workgroup] =
        static_cast<int32_t *>(buffers[0])[workgroup] + scalars[0];
  return dimensions[0];
}

TEST(ExecutorTest, RepeatsInChunks) {
  ProgramBuilder builder;
  builder.addDimension("C", 2);
  builder.addDimension("T", 7);
  schema::EntryT &entry = builder.addEntry("main");
  int64_t in = builder.addPort(entry.inputs, "in", {{0, "T"}}).offset();
  int64_t out = builder.addPort(entry.outputs, "out", {{1, "T"}}).offset();
  builder.addDispatch(builder.addRepeat(entry.commands, {0, "T"}, "C"),
                      addScalar, {{in, 8, 8}, {out, 8, 8}}, {10});
  Executor executor = makeCpuExecutor(builder.build(), 2);

  std::array input{1, 2, 3, 4, 5};
  std::array<int32_t, 6> output{};
  executor.setDimension("T", 5);
  executor.writeInput("main", "in", std::as_bytes(std::span(input)));
  executor.setProfiling(true);
  executor.call("main");
  executor.readOutput("main", "out", std::as_writable_bytes(std::span(output)));
  EXPECT_THAT(output, ElementsAre(11, 12, 13, 14, 15, 0));
  EXPECT_EQ(executor.getProfile().getKernels()[0].calls, 3);
  EXPECT_GT(executor.getProfile().getKernels()[0].seconds, 0);
}

TEST(ExecutorTest, RejectsMisuse) {
  Executor executor = makeCpuExecutor(Bigram().build(), 1);
  std::array<std::byte, 8> bytes{};
  EXPECT_ERROR(executor.call("fly"), "no entry point 'fly'");
  EXPECT_ERROR(executor.setDimension("Q", 1), "no dimension 'Q'");
  EXPECT_ERROR(executor.setDimension("B", 3), "its bound is 2");
  EXPECT_ERROR(executor.writeInput("init", "seed", bytes), "4 bytes, not 8");
  EXPECT_ERROR(executor.readState("bias", bytes, 60), "outside 'bias'");
}

TEST(ExecutorTest, ReachesOffsetsPastFourGigabytes) {
  ProgramBuilder builder;
  builder.addDimension("N", 1);
  builder.program.arena_bytes = int64_t{5} << 30;
  auto far = builder.addState("far", schema::Role::Parameter, {1});
  builder.addDispatch(builder.addEntry("main").commands, addScalar, {far, far},
                      {7});
  Executor executor = makeCpuExecutor(builder.build(), 1);
  executor.call("main");
  EXPECT_EQ(executor.getDevice().getArena()[far.offset()], std::byte{7});
}

class ThreadsTest : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Counts, ThreadsTest, testing::Values(1, 2, 7));

TEST_P(ThreadsTest, RunsEachWorkgroupOnceAndEachDispatchInOrder) {
  constexpr int kMost = 9;
  constexpr int kDispatches = 50;
  ProgramBuilder builder;
  builder.addDimension("N", kMost);
  auto counts = builder.addState("counts", schema::Role::Parameter, {kMost});
  schema::EntryT &entry = builder.addEntry("main");
  for (int dispatch = 0; dispatch < kDispatches; ++dispatch)
    builder.addDispatch(entry.commands, addScalar, {counts, counts}, {1});
  Executor executor = makeCpuExecutor(builder.build(), GetParam());

  std::array<int32_t, kMost> expected{};
  std::array<int32_t, kMost> actual{};
  for (int call = 0; call < 1000; ++call) {
    int workgroups = call % (kMost + 1);
    executor.setDimension("N", workgroups);
    executor.call("main");
    for (int index = 0; index < workgroups; ++index)
      expected[index] += kDispatches;
    executor.readState("counts", std::as_writable_bytes(std::span(actual)));
    ASSERT_EQ(actual, expected);
    // Lets the workers fall asleep.
    if (call % 100 == 0)
      std::this_thread::sleep_for(2ms);
  }
}

/// One workgroup, which waits so many milliseconds for another of its job, and
/// writes how many it met, itself included.
int64_t awaitCompany(void *const *buffers, const int64_t *,
                     const int32_t *scalars, void *, int64_t,
                     int64_t workgroup) {
  static std::atomic<int> present;
  if (workgroup == abi::kCountWorkgroups) {
    present = 0;
    return 1;
  }
  ++present;
  for (Stopwatch wait; present < 2 && 1e3 * wait.getSeconds() < scalars[0];)
    std::this_thread::yield();
  *static_cast<int32_t *>(buffers[1]) = present;
  return 1;
}

TEST(WaveTest, RunsTogetherOnlyWhatSharesNoWrittenMemory) {
  struct Case {
    /// What the second launch reads and writes. The first reads 0 and writes 1.
    size_t read, written;
    bool isIndependent;
  };
  for (auto [read, written, isIndependent] :
       {Case{0, 2, true}, Case{1, 2, false}, Case{2, 0, false},
        Case{2, 1, false}}) {
    ProgramBuilder builder;
    std::vector<schema::Binding> states;
    for (const char *name : {"0", "1", "2"})
      states.push_back(builder.addState(name, schema::Role::Parameter, {1}));
    CommandList &commands = builder.addEntry("main").commands;
    int32_t patience = isIndependent ? 20'000 : 20;
    builder.addDispatch(commands, awaitCompany, {states[0], states[1]},
                        {patience});
    builder.addDispatch(commands, awaitCompany, {states[read], states[written]},
                        {patience});
    for (auto &command : commands)
      command->action.AsDispatch()->reads = 1;
    Executor executor = makeCpuExecutor(builder.build(), 2);
    executor.call("main");
    int32_t present = 0;
    executor.readState("1", std::as_writable_bytes(std::span(&present, 1)));
    EXPECT_EQ(present, isIndependent ? 2 : 1) << read << " " << written;
  }
}

bool flushesToZero() {
  volatile float smallest = std::numeric_limits<float>::min();
  volatile float half = smallest / 2;
  return half == 0;
}

struct Meeting {
  std::atomic<int> arrived;
  std::atomic<int> flushing;
  std::array<void *, 8> scratches;
};

/// One workgroup for each worker, none of which ends until all have begun.
int64_t meet(void *const *buffers, const int64_t *, const int32_t *,
             void *scratch, int64_t workers, int64_t workgroup) {
  if (workgroup == abi::kCountWorkgroups)
    return workers;
  auto &meeting = *static_cast<Meeting *>(buffers[0]);
  meeting.scratches[workgroup] = scratch;
  meeting.flushing += flushesToZero() ? 1 : 0;
  ++meeting.arrived;
  for (Stopwatch wait; meeting.arrived < workers && wait.getSeconds() < 5;)
    std::this_thread::yield();
  return workers;
}

TEST_P(ThreadsTest, WakesEveryWorkerWithItsOwnScratchAndNoDenormals) {
  ProgramBuilder builder;
  builder.program.arena_bytes = sizeof(Meeting);
  builder.addDispatch(builder.addEntry("main").commands, meet,
                      {{0, sizeof(Meeting), 0}});
  Executor executor = makeCpuExecutor(builder.build(), GetParam());
  auto *meeting = new (executor.getDevice().getArena().data()) Meeting();
  std::this_thread::sleep_for(20ms);
  executor.call("main");

  EXPECT_EQ(meeting->flushing, GetParam());
  EXPECT_FALSE(flushesToZero());
  std::set<uintptr_t> scratches;
  for (void *scratch : std::span(meeting->scratches).first(GetParam())) {
    scratches.insert(reinterpret_cast<uintptr_t>(scratch));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(scratch) % abi::kAlignment, 0U);
  }
  EXPECT_EQ(std::ssize(scratches), GetParam());
}

TEST(CpuTest, IdleWorkersSleep) {
  Executor executor = makeCpuExecutor(Bigram().build(), 2);
  std::clock_t before = std::clock();
  std::this_thread::sleep_for(200ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);
}

} // namespace
} // namespace cogway::runtime
