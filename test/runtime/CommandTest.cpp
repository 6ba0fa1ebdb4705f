// Command lines, recipes and the training binary.

#include "runtime/Command/CommandLine.h"
#include "runtime/Package/Package.h"
#include "test/runtime/Bigram.h"
#include "test/runtime/Fixture.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <sys/wait.h>

namespace cogway::runtime {
namespace {

class CommandLineTest : public FolderTest {
protected:
  /// Parses as `cogway` does, with a compile option beside the run options.
  Outcome parse(std::vector<const char *> arguments) {
    options = {};
    CLI::App app;
    for (Command command : {Command::Train, Command::Eval, Command::Generate})
      addCommand(app, command, options).add_option("--model", model);
    arguments.insert(arguments.begin(), "cogway");
    return capture([&] {
      return parseCommandLine(app, static_cast<int>(arguments.size()),
                              arguments.data())
          .value_or(0);
    });
  }

  Outcome parseTrain(std::vector<const char *> arguments) {
    arguments.insert(arguments.begin(),
                     {"train", "--data", "a", "--output", "out"});
    return parse(arguments);
  }

  Outcome parseRecipe(const std::string &recipe) {
    return parseTrain({"--config", writeFile("r.toml", recipe).c_str()});
  }

  RunOptions options;
  std::string model;
};

TEST_F(CommandLineTest, ReadsOptions) {
  EXPECT_EQ(parseTrain({"--data", "b", "c", "--steps", "010", "--lr", "2e-3",
                        "--schedule", "cosine", "--no-shuffle"})
                .status,
            0);
  EXPECT_THAT(options.data, ElementsAre("a", "b", "c"));
  EXPECT_EQ(options.steps, 10);
  EXPECT_EQ(options.learningRate, 2e-3);
  EXPECT_EQ(options.schedule, Schedule::Cosine);
  EXPECT_TRUE(options.noShuffle);

  parse({"generate", "--prompt-ids", "1,2", "3"});
  EXPECT_THAT(options.promptIds, ElementsAre(1, 2, 3));
  EXPECT_THAT(parse({"train", "--help"}).out, HasSubstr("--warmup-steps"));
}

TEST_F(CommandLineTest, ReadsExpectedRanges) {
  EXPECT_EQ(parseRecipe(R"(expect = ["a=0.5:1", "b=:-2"])").status, 0);
  ASSERT_EQ(options.expectations.size(), 2U);
  EXPECT_EQ(options.expectations[0].key, "a");
  EXPECT_EQ(options.expectations[0].low, 0.5);
  EXPECT_LT(options.expectations[1].low, -1e300);
  EXPECT_EQ(options.expectations[1].high, -2);
  expectFailure(parseTrain({"--expect", "a=1"}), "expected KEY=LOW:HIGH");
  expectFailure(parseTrain({"--expect", "a=2:1"}), "a number from 2");
}

TEST_F(CommandLineTest, TakesTheEncoderOrAllTheWeights) {
  EXPECT_EQ(parseTrain({"--init-encoder", "bert"}).status, 0);
  EXPECT_EQ(options.init, "bert");
  EXPECT_TRUE(options.initEncoderOnly);
  expectFailure(parseTrain({"--init-encoder", "a", "--init", "b"}), "excludes");
}

TEST_F(CommandLineTest, RefusesBadOptions) {
  expectFailure(parseTrain({"--steps", "0"}), "--steps: expected an integer");
  expectFailure(parseTrain({"--steps", "1.5"}), "but got '1.5'");
  expectFailure(parseTrain({"--lr", "nan"}), "--lr: expected a number");
  expectFailure(parseTrain({"--lr=-1"}), "--lr: expected a number");
  expectFailure(parseTrain({"--seed=-1"}), "--seed: expected an integer");
  expectFailure(parseTrain({"--schedule", "x"}), "constant, linear, cosine");
  expectFailure(parseTrain({"--steps", "1", "--epochs", "1"}), "excludes");
  expectFailure(parseTrain({"--init", ""}), "name is empty");
  expectFailure(parse({"train", "--data", "a"}), "--output is required");
}

TEST_F(CommandLineTest, TheCommandLineWinsOverARecipe) {
  writeFile("r.toml", R"(
    model = "gpt2"
    data = ["a", "b"]  # Two files.
    eval-data = "held-out"
    output = "run #1"
    lr = 1e-3
    warmup_steps = 1_000
    epochs = 2
    drop-last = true
    no-shuffle = false
    top-k = 5
    batch-size = 8
  )");
  Outcome outcome = parse({"train", "--config", "r.toml"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(model, "gpt2");
  EXPECT_THAT(options.data, ElementsAre("a", "b"));
  EXPECT_EQ(options.output, "run #1");
  EXPECT_EQ(options.learningRate, 1e-3);
  EXPECT_EQ(options.warmupSteps, 1000);
  EXPECT_EQ(options.epochs, 2);
  EXPECT_TRUE(options.dropLast);
  EXPECT_FALSE(options.noShuffle);

  outcome = parseTrain({"--lr", "5", "--config", "r.toml", "--steps", "7"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(options.data, ElementsAre("a"));
  EXPECT_EQ(options.learningRate, 5);
  EXPECT_EQ(options.steps, 7);

  parse({"eval", "--config", "r.toml"});
  EXPECT_THAT(options.evalData, ElementsAre("held-out"));
  parse({"eval", "--config", "r.toml", "--data", "x", "--init", "y"});
  EXPECT_THAT(options.evalData, ElementsAre());
  EXPECT_EQ(options.output, "");
}

TEST_F(CommandLineTest, NamesTheLineOfABadRecipe) {
  expectFailure(parseRecipe("\nrate = 1"), "r.toml:2: unknown option 'rate'");
  expectFailure(parseRecipe("\nlr = -1"), "r.toml:2: --lr: expected a number");
  expectFailure(parseRecipe("\nlr = [1, 2]"), "r.toml:2: --lr");
  expectFailure(parseRecipe("\nlr ="), "r.toml:2: ");
  expectFailure(parseRecipe("[train]"), "r.toml:1: a value must be");
  expectFailure(parseRecipe("top-k = 1\ntop_k = 1"), "'top-k' is set twice");
  expectFailure(parseRecipe("steps = 1\nepochs = 1"), "excludes");
  expectFailure(parseTrain({"--config", "x.toml"}), "cannot open x.toml");
}

class TrainerTest : public FolderTest {
protected:
  /// The bigram's kernels are in this process, so the trainer gets ones that
  /// return at once with no workgroups.
  void SetUp() override {
    FolderTest::SetUp();
    ProgramBuilder builder = Bigram().assemble();
    for (auto &kernel : builder.program.executable->kernels)
      kernel->offset = 0;
#ifdef __x86_64__
    // xor eax, eax; ret
    builder.program.executable->image = {0x31, 0xc0, 0xc3};
#else
    // mov x0, 0; ret
    builder.program.executable->image = {0, 0, 0x80, 0xd2, 0xc0, 3, 0x5f, 0xd6};
#endif
    writeTrainer(COGWAY_TRAINER, builder.serialize(), "trainer");
    writeFile("data.txt", "\1\2\3");
  }

  static Outcome runAlone(const std::string &command) {
    return capture([&] {
      // NOLINTNEXTLINE(bugprone-command-processor,concurrency-mt-unsafe)
      int status = std::system(("env -i " + command).c_str());
      return WEXITSTATUS(status);
    });
  }
};

TEST_F(TrainerTest, RunsInAnEmptyEnvironment) {
  writeFile("r.toml", "model = 'any'\nbatch-size = 2\nsteps = 3");
  Outcome outcome =
      runAlone("./trainer train --config r.toml --data data.txt --output out");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr(R"("total_training_steps": 3)"));
  EXPECT_THAT(runAlone("./trainer eval --data data.txt --init out").out,
              HasSubstr(R"("eval_labels": 2)"));

  writeFile("r.toml", "batch-size = 3");
  expectFailure(
      runAlone("./trainer eval --config r.toml"),
      "r.toml:1: batch-size is 3, but this trainer was compiled with 2");
}

TEST_F(TrainerTest, LinksOnlyTheCLibrary) {
  std::string libraries = runAlone("LD_TRACE_LOADED_OBJECTS=1 ./trainer").out;
  EXPECT_THAT(libraries,
              testing::MatchesRegex(
                  R"((\s*\S*(linux-vdso|ld-linux|libc\.|libm\.)[^)]*\)\s*)+)"));
}

TEST_F(TrainerTest, DetectsAMissingOrDamagedProgram) {
  expectFailure(runAlone("'" COGWAY_TRAINER "' train"), "no program is");
  std::string bytes = readFile("trainer");
  bytes[bytes.size() - 100] ^= 1;
  EXPECT_ERROR(readTrainer(writeFile("damaged", bytes)), "checksum is wrong");
  EXPECT_ERROR(readTrainer(writeFile("tail", bytes.substr(bytes.size() - 50))),
               "larger than the file");
}

} // namespace
} // namespace cogway::runtime
