// The BERT tasks, end to end on the tiny encoder.

#include "runtime/Records/RecordFile.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/Schedule.h"
#include "runtime/Weights/Safetensors.h"
#include "test/runtime/Encoder.h"
#include "test/runtime/Fixture.h"

#include <protozero/pbf_reader.hpp>

namespace cogway::runtime {
namespace {

class EncoderTrainingTest : public FolderTest {
protected:
  /// Ten examples, so an epoch is three steps.
  void SetUp() override {
    FolderTest::SetUp();
    std::string lines;
    std::string records;
    for (int64_t number = 0; number < 10; ++number) {
      lines += PaddedExample(number).getLine();
      records += PaddedExample(number).getRecord();
    }
    writeFile("data.tfrecord", records);
    options.data = {writeFile("data.jsonl", lines)};
    options.epochs = 2;
    options.learningRate = 0.5;
    options.schedule = Schedule::Constant;
    options.threads = 1;
  }

  Outcome train(const std::string &output) {
    options.output = output;
    return run(Command::Train, model.build(), options);
  }

  /// Trains to the end, and returns the weights.
  std::string finish(const std::string &output) {
    Outcome outcome = train(output);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return readFile(output + "/model.safetensors");
  }

  static double getStepFigure(const std::string &output, size_t step,
                              const std::string &name) {
    std::string log = readFile(output + "/metrics.jsonl");
    return getFigure(std::string(split(log, '\n').at(step - 1)), name);
  }

  void useText() {
    options.data = {
        writeFile("text.txt", "a b c . d e .\n\nf g . h i j .\n\nk l m n o p")};
    options.tokenizer = writeFile("words.txt", Encoder::getVocabulary());
  }

  Encoder model;
  RunOptions options;
};

TEST_F(EncoderTrainingTest, DividesEachTermByItsOwnCount) {
  // The first batch has no prediction, and the second has one example.
  std::string lines;
  for (int example = 0; example < 4; ++example)
    lines += R"({"input_ids": [2], "labels": [-100], "next_sentence_label": 0})"
             "\n";
  lines +=
      R"({"input_ids": [2, 1, 5], "labels": [-100, 1, 4], "token_type_ids": [0, 0, 1], "next_sentence_label": 1})";
  options.data = {writeFile("a.jsonl", lines)};
  std::string result = run(Command::Eval, model.build(), options).out;
  double nextSentence = (4 * 0.25 * 0.25 + 0.75 * 0.75) / 5;
  EXPECT_NEAR(getFigure(result, "eval_loss"), (1.0 + 9) / 2 + nextSentence,
              1e-6);
  EXPECT_NEAR(getFigure(result, "eval_masked_lm_accuracy"), 0.5, 1e-6);
  EXPECT_NEAR(getFigure(result, "eval_next_sentence_accuracy"), 0.8, 1e-6);
}

TEST_F(EncoderTrainingTest, MicroBatchesChangeNoFigure) {
  finish("whole");
  model = {.microBatchSize = 3, .predictions = 3};
  finish("parts");
  for (const char *name :
       {"loss", "grad_norm", "masked_lm_accuracy", "next_sentence_accuracy"})
    for (size_t step = 1; step <= 6; ++step)
      EXPECT_NEAR(getStepFigure("parts", step, name),
                  getStepFigure("whole", step, name), 1e-4);
}

TEST_F(EncoderTrainingTest, RecordsTrainToTheSameBitsAsLines) {
  for (bool noShuffle : {false, true}) {
    options.noShuffle = noShuffle;
    options.data = {"data.jsonl"};
    std::string weights = finish(fmt::format("lines-{}", noShuffle));
    options.data = {"data.tfrecord"};
    EXPECT_EQ(finish(fmt::format("records-{}", noShuffle)), weights);
  }
}

TEST_F(EncoderTrainingTest, ResumesExactlyWithEachEventOnce) {
  options.data = options.evalData = {"data.tfrecord"};
  options.shuffleBuffer = 3;
  options.stepsPerLoop = 3;
  std::string whole = train("whole").out;
  for (options.steps = 1; options.steps <= 6; ++*options.steps)
    finish("pieces");
  EXPECT_EQ(readFile("pieces/model.safetensors"),
            readFile("whole/model.safetensors"));
  EXPECT_EQ(getFigure(readFile("pieces/summaries/training_summary.txt"),
                      "lm_example_loss"),
            getFigure(whole, "lm_example_loss"));

  std::vector<int64_t> steps;
  RecordReader reader("pieces/summaries/events.out.tfevents.0.cogway");
  for (std::string event; reader.read(event);)
    if (protozero::pbf_reader fields(event); fields.next(2))
      steps.push_back(fields.get_int64());
  // The file's version comes first, and the evaluation last.
  EXPECT_THAT(steps, ElementsAre(0, 1, 2, 3, 4, 5, 6, 6));
  options.shuffleBuffer = 4;
  expectFailure(train("pieces"), "--shuffle-buffer was 3");
}

TEST_F(EncoderTrainingTest, TokenizePrintsWhatTrainingSees) {
  useText();
  std::string lines = run(Command::Tokenize, model.build(), options).out;
  std::vector<std::string_view> examples = split(lines, '\n');
  ASSERT_EQ(examples.size(), 7U);
  EXPECT_FALSE(std::is_permutation(&examples[0], &examples[3], &examples[3]));

  options.epochs = 1;
  std::string weights = finish("text");
  EXPECT_EQ(readFile("text/vocab.txt"), Encoder::getVocabulary());
  options.data = {
      writeFile("a.jsonl", run(Command::Tokenize, model.build(), options).out)};
  options.noShuffle = true;
  EXPECT_EQ(finish("tokens"), weights);
}

TEST_F(EncoderTrainingTest, EvaluatesOnFixedMasksWithTheRunsTokenizer) {
  useText();
  options.evalData = options.data;
  double loss = getFigure(train("out").out, "eval_loss");
  options.tokenizer.clear();
  options.seed = 5;
  EXPECT_EQ(
      getFigure(run(Command::Eval, model.build(), options).out, "eval_loss"),
      loss);
}

TEST_F(EncoderTrainingTest, LoopsEndWithEpochsAndChangeNoWeight) {
  options.stepsPerEpoch = 5;
  std::string weights = finish("single");
  options.stepsPerLoop = 3;
  options.saveEveryEpoch = true;
  std::string summary = train("loops").out;
  EXPECT_EQ(readFile("loops/model.safetensors"), weights);
  EXPECT_EQ(getFigure(summary, "iters"), 10);
  EXPECT_NEAR(
      getFigure(summary, "train_loss"),
      (getStepFigure("loops", 9, "loss") + getStepFigure("loops", 10, "loss")) /
          2,
      1e-9);
  double seconds = 0;
  for (size_t step = 4; step <= 10; ++step)
    seconds += getStepFigure("loops", step, "seconds");
  EXPECT_NEAR(getFigure(summary, "exp_per_second") * seconds, 24, 1e-6);

  EXPECT_TRUE(
      std::filesystem::exists("loops/checkpoints/step-000000005.safetensors"));
  SafetensorsFile encoder("loops/encoder/model.safetensors");
  ASSERT_EQ(encoder.getTensors().size(), 1U);
  EXPECT_EQ(encoder.getTensors()[0].name, "bert.table");
  EXPECT_EQ(readFile("loops/encoder/config.json"), "{\n  \"kept\": 1\n}\n");
}

TEST_F(EncoderTrainingTest, StartsFromTheEncoderOnly) {
  finish("fresh");
  options.init = "fresh";
  finish("all");
  options.initEncoderOnly = true;
  EXPECT_THAT(train("part").err,
              HasSubstr("Heads, so starting fresh: head.bias"));
  EXPECT_EQ(getStepFigure("part", 1, "lm_example_loss"),
            getStepFigure("all", 1, "lm_example_loss"));
  EXPECT_EQ(getStepFigure("part", 1, "next_sentence_loss"),
            getStepFigure("fresh", 1, "next_sentence_loss"));
}

TEST_F(EncoderTrainingTest, SavesTheClassesThatTheDataNames) {
  useText();
  model.task = "classify";
  options.data = {writeFile("a.tsv", "text\tlabel\na\tgood\nb\tbad\n")};
  options.evalData = {writeFile("b.tsv", "text\tlabel\na\tbad\n")};
  EXPECT_EQ(getFigure(train("out").out, "eval_accuracy"), 1);
  EXPECT_THAT(readFile("out/config.json"), HasSubstr(R"("1": "good")"));
}

TEST_F(EncoderTrainingTest, JudgesTheSummaryEvenWhenRerun) {
  options.expectations = {{"eval_loss", 0, 1}};
  expectFailure(train("out"), "no 'eval_loss' without --eval-data");
  EXPECT_FALSE(std::filesystem::exists("out"));

  options.compileSeconds = 7;
  options.expectations = {{"compile_time", 7, 7}, {"iters", 0, 5}};
  for (int attempt = 0; attempt < 2; ++attempt) {
    Outcome outcome = train("out");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("pass: compile_time is 7"));
    EXPECT_THAT(outcome.err, HasSubstr("fail: iters is 6"));
  }
  options.expectations.pop_back();
  EXPECT_EQ(train("out").status, 0);
}

TEST(ModelGardenScheduleTest, DecaysFromStepZero) {
  LearningRate rate{1e-4, Schedule::ModelGarden, 10'000, 15'000};
  EXPECT_EQ(rate.at(0), 0);
  EXPECT_DOUBLE_EQ(rate.at(5'000), 5e-5);
  EXPECT_DOUBLE_EQ(rate.at(10'000), 1e-4 / 3);
  rate.end = 1e-5;
  EXPECT_DOUBLE_EQ(rate.at(10'000), 4e-5);
}

} // namespace
} // namespace cogway::runtime
