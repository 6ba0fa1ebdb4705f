// Training, evaluating and generating, end to end on the bigram model.

#include "runtime/Inference/Generate.h"
#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/OutputFolder.h"
#include "runtime/Training/Recorded.h"
#include "runtime/Training/Schedule.h"
#include "runtime/Training/Settings.h"
#include "runtime/Weights/Folder.h"
#include "test/runtime/Bigram.h"
#include "test/runtime/Fixture.h"

#include <array>
#include <cmath>
#include <csignal>
#include <set>

namespace fs = std::filesystem;

namespace cogway::runtime {
namespace {

using testing::DoubleNear;

std::set<std::string> listFolder(const fs::path &folder) {
  std::set<std::string> names;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder))
    names.insert(entry.path().filename());
  return names;
}

/// Calls `action` in the updates from `first` to `last`, counted from now.
void atUpdates(int first, int last,
               const std::function<void(float *, float *)> &action) {
  Bigram::onUpdate = [=, update = 0](float *table, float *gradient) mutable {
    ++update;
    if (update >= first && update <= last)
      action(table, gradient);
  };
}

void raiseAtUpdate(int update, int signal) {
  atUpdates(update, update, [=](float *, float *) { std::raise(signal); });
}

class TrainingTest : public FolderTest {
protected:
  /// Ten examples that count upwards, of 1 to 8 tokens, for three epochs.
  void SetUp() override {
    FolderTest::SetUp();
    std::string lines;
    for (int64_t example = 0; example < 10; ++example) {
      std::vector<int64_t> ids;
      for (int64_t position = 0; position <= example * 3 % 8; ++position)
        ids.push_back((example * 3 + position) % Bigram::kVocabulary);
      lines += JsonWriter().addIntegers("input_ids", ids).getLine();
    }
    options.data = options.evalData = {writeFile("data.jsonl", lines)};
    options.epochs = 3;
    options.learningRate = 4;
    options.threads = 1;
  }

  void TearDown() override {
    Bigram::onUpdate = nullptr;
    FolderTest::TearDown();
  }

  Outcome train(const std::string &output) {
    options.output = output;
    return run(Command::Train, program, options);
  }

  /// Trains to the end, and returns the weights.
  std::string finish(const std::string &output) {
    Outcome outcome = train(output);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return readFile(output + "/model.safetensors");
  }

  /// The lines of metrics.jsonl, without their timings.
  static std::vector<std::string> readMetrics(const std::string &output) {
    std::string log = readFile(output + "/metrics.jsonl");
    std::vector<std::string> lines;
    for (std::string_view rest = log; !rest.empty();) {
      std::string &line = lines.emplace_back(takeLine(rest));
      if (size_t start = line.find("\"seconds\""); start != std::string::npos)
        line.erase(start, line.find("\"skipped\"") - start);
    }
    return lines;
  }

  Program program = Bigram().build();
  RunOptions options;
};

TEST(ScheduleTest, MatchesTransformers) {
  auto getRates = [](Schedule shape, int64_t warmupSteps) {
    std::array<double, 5> rates{};
    for (int64_t position = 0; position < 5; ++position)
      rates[position] = LearningRate{3, shape, warmupSteps, 5}.at(position);
    return rates;
  };
  auto near = [](double value) { return DoubleNear(value, 1e-12); };
  EXPECT_THAT(getRates(Schedule::Constant, 2), ElementsAre(0, 1.5, 3, 3, 3));
  EXPECT_THAT(getRates(Schedule::Linear, 2),
              ElementsAre(0, 1.5, 3, near(2), near(1)));
  EXPECT_THAT(getRates(Schedule::Cosine, 2),
              ElementsAre(0, 1.5, 3, near(2.25), near(0.75)));
  EXPECT_EQ(getRates(Schedule::Linear, 0)[0], 3);
}

TEST(SettingsTest, AnOlderCheckpointHadTheDefaultsOfLaterOptions) {
  EXPECT_NO_THROW(checkSameRun({}, {{"--adam-beta2", "0.999"}}, "out"));
  EXPECT_THROW(checkSameRun({}, {{"--adam-beta2", "0.9"}}, "out"), Error);
}

TEST_F(TrainingTest, LearnsAndFillsTheOutputFolder) {
  options.evalEvery = 5;
  options.saveEvery = 1;
  options.profile = true;
  Outcome outcome = train("out");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("Read 10 examples"));
  EXPECT_THAT(outcome.err, HasSubstr("step 15/15  loss"));
  EXPECT_THAT(outcome.err, HasSubstr("each kernel, over 14 steps"));
  EXPECT_LT(getFigure(outcome.out, "eval_loss"), 1);
  EXPECT_EQ(getFigure(outcome.out, "tokens"), 3 * 41);
  EXPECT_EQ(readFile("out/summaries/training_summary.txt"), outcome.out);
  EXPECT_EQ(readFile("out/config.json"), "{}");
  EXPECT_THAT(listFolder("out/checkpoints"),
              ElementsAre("cogway.lock", "step-000000014.safetensors",
                          "step-000000015.safetensors"));
  EXPECT_EQ(readRecorded("out").precision, "f32");
  EXPECT_EQ(readRecorded("nowhere").precision, "");
  EXPECT_EQ(readRecorded("nowhere").microBatchSize, std::nullopt);

  std::vector<std::string> metrics = readMetrics("out");
  ASSERT_EQ(metrics.size(), 15U + 3);
  EXPECT_THAT(
      metrics[0],
      testing::MatchesRegex(
          R"(\{"step": 1, "loss": [0-9.]+, "learning_rate": 4.0, )"
          R"("grad_norm": [0-9.]+, "tokens": [0-9]+, "skipped": false\})"));
  EXPECT_THAT(metrics[5], HasSubstr(R"({"step": 5, "eval_loss")"));
  EXPECT_THAT(metrics[17], HasSubstr(R"({"step": 15, "eval_loss")"));
}

TEST_F(TrainingTest, HowTheWorkIsCutChangesNoWeight) {
  program =
      Bigram{.batchSize = 4, .microBatchSize = 4, .maxTokens = 32}.build();
  std::string expected = finish("whole");
  double loss = getFigure(readMetrics("whole")[0], "loss");
  options.threads = 3;
  options.stepsPerLoop = 4;
  int index = 0;
  for (const Bigram &model :
       {Bigram{4, 1, 32}, Bigram{4, 4, 8}, Bigram{4, 3, 32, true},
        Bigram{4, 4, 32, false, true}}) {
    program = model.build();
    std::string output = std::to_string(index++);
    EXPECT_TRUE(finish(output) == expected) << output;
    EXPECT_NEAR(getFigure(readMetrics(output)[0], "loss"), loss, 1e-5);
    EXPECT_EQ(readMetrics(output).size(), 9U + 1);
  }
}

TEST_F(TrainingTest, EachOptionMattersAndIsCheckedOnResume) {
  std::string weights = finish("out");
  const RunOptions original = options;
  const std::vector<std::pair<std::string, std::function<void()>>> changes{
      {"--lr was 4, and is now 2", [&] { options.learningRate = 2; }},
      {"--seed", [&] { options.seed = 1; }},
      {"--no-shuffle", [&] { options.noShuffle = true; }},
      {"--warmup-steps", [&] { options.warmupSteps = 2; }},
      {"--schedule", [&] { options.schedule = Schedule::Cosine; }},
      {"--weight-decay", [&] { options.weightDecay = 0.1; }},
      {"--clip-norm", [&] { options.clipNorm = 0.01; }},
      {"--epochs) was 15, and is now 16", [&] { options.steps = 16; }},
      {"--init", [&] { options.init = "out"; }},
      {"--data", [&] { options.data.push_back(options.data[0]); }},
      {"--batch-size", [&] { program = Bigram{.batchSize = 3}.build(); }},
  };
  for (const auto &[difference, change] : changes) {
    options = original;
    change();
    expectFailure(train("out"), difference);
    EXPECT_TRUE(finish(difference) != weights) << difference;
  }
  EXPECT_TRUE(readFile("out/model.safetensors") == weights);
}

TEST_F(TrainingTest, ResumesExactlyFromEveryStep) {
  options.evalEvery = 4;
  std::string expected = finish("straight");
  for (int step = 1; step <= 15; ++step) {
    int signal = step % 2 == 0 ? SIGINT : SIGTERM;
    raiseAtUpdate(1, signal);
    Outcome outcome = train("out");
    ASSERT_EQ(outcome.status, 128 + signal) << outcome.err;
    ASSERT_THAT(outcome.err, HasSubstr(fmt::format("after step {}.", step)));
  }
  EXPECT_TRUE(finish("out") == expected);
  EXPECT_EQ(readMetrics("out"), readMetrics("straight"));
}

using TrainingDeathTest = TrainingTest;

TEST_F(TrainingDeathTest, ResumesExactlyAfterBeingKilled) {
  options.saveEvery = 3;
  options.evalEvery = 2;
  std::string expected = finish("straight");
  options.output = "out";
  raiseAtUpdate(9, SIGKILL);
  EXPECT_EXIT(runCommand(Command::Train, program, options),
              testing::KilledBySignal(SIGKILL), "");
  Bigram::onUpdate = nullptr;
  // As if it had been in the middle of writing both.
  writeFile("out/metrics.jsonl", readFile("out/metrics.jsonl") + "{\"st");
  std::string partial = writeFile("out/checkpoints/.a.1.cogway-partial", "");

  program = Bigram{.microBatchSize = 1}.build();
  EXPECT_THAT(train("out").err, HasSubstr("Resuming after step 6"));
  EXPECT_TRUE(finish("out") == expected);
  std::vector<std::string> metrics = readMetrics("out");
  std::vector<std::string> expectedMetrics = readMetrics("straight");
  ASSERT_EQ(metrics.size(), expectedMetrics.size());
  for (size_t line = 0; line < metrics.size(); ++line)
    EXPECT_EQ(getFigure(metrics[line], "step"),
              getFigure(expectedMetrics[line], "step"));
  EXPECT_FALSE(fs::exists(partial));
}

TEST_F(TrainingTest, PassesOverADamagedCheckpoint) {
  options.saveEvery = 3;
  std::string expected = finish("straight");
  raiseAtUpdate(7, SIGTERM);
  train("out");
  fs::copy("out", "ruined", fs::copy_options::recursive);
  fs::copy("out", "future", fs::copy_options::recursive);
  const std::string newest = "/checkpoints/step-000000007.safetensors";
  std::string bytes = readFile("out" + newest);

  bytes.back() ^= 1;
  writeFile("out" + newest, bytes);
  Outcome outcome = train("out");
  EXPECT_THAT(outcome.err, HasSubstr("its checksum is wrong"));
  EXPECT_THAT(outcome.err, HasSubstr("Resuming after step 6"));
  EXPECT_TRUE(finish("out") == expected);

  writeFile("ruined" + newest, bytes);
  fs::resize_file("ruined/checkpoints/step-000000006.safetensors", 100);
  expectFailure(train("ruined"), "every checkpoint in ruined/checkpoints is");

  std::string_view version = R"(version": ")";
  bytes[bytes.find(version) + version.size()] = '9';
  writeFile("future" + newest, bytes);
  expectFailure(train("future"), "format version 9");
}

TEST_F(TrainingTest, AFinishedRunSucceedsAtOnce) {
  options.evalData.clear();
  Outcome first = train("out");
  Bigram::onUpdate = [](float *, float *) { FAIL() << "it trained again"; };
  Outcome second = train("out");
  EXPECT_EQ(second.status, 0);
  EXPECT_EQ(second.out, first.out);

  options.evalData = options.data;
  EXPECT_THAT(train("out").out, HasSubstr("eval_loss"));
  EXPECT_THAT(train("out").err, HasSubstr("already finished"));
  EXPECT_EQ(readMetrics("out").size(), 15U + 1);
}

TEST_F(TrainingTest, AConstantScheduleCanBeExtended) {
  options.schedule = Schedule::Constant;
  options.steps = 4;
  finish("out");
  options.steps = 9;
  EXPECT_TRUE(finish("out") == finish("straight"));
  EXPECT_EQ(readMetrics("out"), readMetrics("straight"));
  options.steps = 8;
  expectFailure(train("out"), "already at step 9");
}

TEST_F(TrainingTest, ASkippedStepTakesItsBatchButNotItsRate) {
  finish("straight");
  atUpdates(2, 2, [](float *, float *gradient) { gradient[0] = INFINITY; });
  EXPECT_EQ(getFigure(train("out").out, "skipped_steps"), 1);
  std::vector<std::string> expected = readMetrics("straight");
  std::vector<std::string> metrics = readMetrics("out");
  EXPECT_THAT(metrics[1], HasSubstr(R"("grad_norm": null)"));
  EXPECT_THAT(metrics[1], HasSubstr(R"("skipped": true)"));
  EXPECT_EQ(getFigure(metrics[2], "tokens"), getFigure(expected[2], "tokens"));
  EXPECT_EQ(getFigure(metrics[2], "learning_rate"),
            getFigure(expected[1], "learning_rate"));
}

TEST_F(TrainingTest, StopsOnANaNWeightAndKeepsGoodCheckpoints) {
  options.saveEvery = 1;
  atUpdates(4, 99, [](float *table, float *gradient) {
    table[0] = gradient[0] = NAN;
  });
  expectFailure(train("out"), "step 8: the tensor 'table' is not finite. The "
                              "checkpoint of step 3 is kept");
  EXPECT_THAT(listFolder("out/checkpoints"),
              ElementsAre("cogway.lock", "step-000000002.safetensors",
                          "step-000000003.safetensors"));

  options.steps = 2;
  expectFailure(train("short"), "the tensor 'table' is not finite");
  EXPECT_FALSE(fs::exists("short/model.safetensors"));

  options.steps = 9;
  atUpdates(1, 99, [](float *, float *gradient) { gradient[0] = NAN; });
  expectFailure(train("skips"), "not finite 5 times in a row");
}

TEST_F(TrainingTest, NoScoredLabelMeansALossOfZero) {
  options.data = options.evalData = {writeFile(
      "none.jsonl", R"({"input_ids": [1, 2], "labels": [-100, -100]})")};
  Outcome outcome = train("out");
  EXPECT_EQ(getFigure(outcome.out, "train_loss"), 0);
  EXPECT_EQ(getFigure(outcome.out, "eval_loss"), 0);
  EXPECT_EQ(getFigure(outcome.out, "skipped_steps"), 0);
}

TEST_F(TrainingTest, ProtectsOtherPeoplesFiles) {
  writeFile("model/config.json", "mine");
  expectFailure(train("model"), "would overwrite its config.json");
  EXPECT_THAT(listFolder("model"), ElementsAre("config.json"));
  expectFailure(train("data.jsonl"), "cannot create the folder data.jsonl");

  writeFile("out/log.txt", "mine");
  finish("out");
  EXPECT_EQ(readFile("out/log.txt"), "mine");
  fs::remove("out/checkpoints/step-000000015.safetensors");
  expectFailure(train("out"), "holds a finished model");

  Program other = Bigram().assemble().build();
  InitialWeights fresh(other.getRecipe(), "");
  OutputFolder busy("busy", {}, other.getRecipe(), fresh);
  expectFailure(train("busy"), "another run is using busy");
}

TEST_F(TrainingTest, RefusesMoreMemoryThanTheMachineHas) {
  ProgramBuilder builder = Bigram().assemble();
  builder.program.arena_bytes = int64_t{1} << 44;
  program = builder.build();
  expectFailure(train("out"), "16.0 TiB");
}

TEST_F(TrainingTest, NeedsItsRecordedWeightsOnlyToStart) {
  finish("base");
  ProgramBuilder builder = Bigram().assemble();
  builder.program.recipe->weights_folder = "base";
  builder.program.recipe->weights_hash = hashWeights("base");
  program = builder.build();
  options.learningRate.reset();
  std::string expected = finish("straight");
  EXPECT_EQ(getFigure(readMetrics("straight")[0], "learning_rate"), 5e-5);
  raiseAtUpdate(3, SIGTERM);
  train("out");

  fs::rename("base", "moved");
  expectFailure(train("new"), "weights in base, which are missing");
  writeFile("base/model.safetensors", expected);
  expectFailure(train("new"), "which have changed");
  EXPECT_TRUE(finish("out") == expected);
  options.init = "moved";
  EXPECT_TRUE(finish("new") == expected);
}

TEST_F(TrainingTest, EvaluationWeighsEveryLabelEqually) {
  double expected = getFigure(train("out").out, "eval_loss");
  for (int64_t batchSize : {1, 3, 10}) {
    Outcome outcome =
        run(Command::Eval, Bigram{.batchSize = batchSize}.build(), options);
    EXPECT_NEAR(getFigure(outcome.out, "eval_loss"), expected, 1e-6);
    EXPECT_NEAR(getFigure(outcome.out, "eval_perplexity"), std::exp(expected),
                1e-5);
    EXPECT_EQ(getFigure(outcome.out, "eval_labels"), 41 - 10);
  }
  options.output = ".";
  expectFailure(run(Command::Eval, program, options), "not hold a finished");
}

TEST_F(TrainingTest, GeneratesPastTheLengthBound) {
  finish("out");
  options.data.clear();
  options.temperature = 0;
  options.maxNewTokens = 9;
  options.promptIds = {9, 3};
  auto generate = [&] { return run(Command::Generate, program, options); };
  EXPECT_EQ(generate().out, "[9, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]\n");
  options.promptIds = {16};
  expectFailure(generate(), "token id 16 in the prompt is out of range");
  options.promptIds = {};
  expectFailure(generate(), "nothing to continue");
  options.prompt = "\3";
  options.maxNewTokens = 2;
  EXPECT_EQ(generate().out, "\3\4\5\n");

  options.temperature = 10;
  options.maxNewTokens = 20;
  std::string sample = generate().out;
  EXPECT_EQ(generate().out, sample);
  options.seed = 1;
  EXPECT_NE(generate().out, sample);

  ProgramBuilder builder = Bigram().assemble();
  builder.program.entries.pop_back();
  program = builder.build();
  expectFailure(generate(), "no 'decode' entry point");
}

TEST(SamplingTest, FollowsTheTemperedSoftmaxOfTheTopK) {
  const std::array logits{0.0F, 2 * std::log(3.0F), -0.1F, -INFINITY};
  Random random(1, Random::Use::Sampling);
  std::array<double, 4> shares{};
  for (int draw = 0; draw < 10'000; ++draw)
    shares.at(sampleToken(logits, 2, 2, random)) += 1e-4;
  EXPECT_THAT(shares, ElementsAre(DoubleNear(0.25, 0.02),
                                  DoubleNear(0.75, 0.02), 0, 0));
  EXPECT_ERROR(sampleToken(std::array{0.0F, NAN}, 0, 0, random), "not finite");
}

} // namespace
} // namespace cogway::runtime
