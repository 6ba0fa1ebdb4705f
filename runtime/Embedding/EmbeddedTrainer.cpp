// Setting up, steps and inference.

#include "runtime/Embedding/EmbeddedTrainer.h"

#include "runtime/Devices/Devices.h"
#include "runtime/Inference/Generate.h"
#include "runtime/Inference/Predict.h"
#include "runtime/Memory/Budget.h"
#include "runtime/Model/DataSetup.h"
#include "runtime/Training/Stepper.h"

#include <sys/mman.h>
#include <unistd.h>

namespace cogway::runtime {

void checkIsOneProcess(int64_t ranks, bool hasServers) {
  if (ranks > 1 || hasServers)
    fail("{} takes several processes, but this trainer runs inside one. Give "
         "that option to a training binary instead",
         hasServers ? "--servers" : "--ranks");
}

void defaultToConstantRate(ParsedKeywords &parsed) {
  if (!parsed.has("--schedule"))
    parsed.options.schedule = Schedule::Constant;
}

static ParsedKeywords parseOwn(const Keywords &keywords) {
  ParsedKeywords parsed = parseKeywords(Command::Train, keywords);
  parsed.refuse({"--endpoints", "--rank", "--tls-ca", "--peer-timeout"},
                "is for a training binary that runs as several processes");
  if (!parsed.options.steps)
    defaultToConstantRate(parsed);
  return parsed;
}

void EmbeddedTrainer::Deleter::operator()(EmbeddedTrainer *trainer) const {
  if (trainer->process == getpid())
    delete trainer;
}

EmbeddedTrainer::Pointer EmbeddedTrainer::create(const Program &program,
                                                 Keywords keywords,
                                                 bool isPretrained) {
  checkIsOneProcess(program.getRecipe().ranks(), hasServers(program));
  return Pointer(
      new EmbeddedTrainer(program, std::move(keywords), isPretrained));
}

EmbeddedTrainer::EmbeddedTrainer(const Program &compiled, Keywords given,
                                 bool isPretrained)
    : process(getpid()), program(compiled), keywords(std::move(given)),
      own(parseOwn(keywords)), isPretrained(isPretrained),
      threads(fitThreads(program, own.options.threads)),
      numbers(program.getRecipe(), own.options),
      model(makeExecutor(program, threads)),
      initial(std::in_place, program.getRecipe(), own.options.init,
              own.options.initEncoderOnly),
      schedule(planLearningRate(program.getRecipe(), own.options,
                                initial->areFresh() && !isPretrained,
                                own.options.steps.value_or(0))),
      reader(describeData(program, own.options, own.options.init)) {
  Device &device = model.getExecutor().getDevice();
  checkRoomToTrain(program, threads, device.getCapacity(),
                   /*ownsProcess=*/false);
  // While a forked child lived, such as a loader of data, a step would copy
  // each page that it wrote.
  if (!isForGpu(*program->executable()))
    madvise(device.getArena().data(), device.getArena().size(), MADV_DONTFORK);
  hasFreshWeights = !initial->loadInto(model, own.options.seed);
  state.lossScale = numbers.initialLossScale;
}

EmbeddedTrainer::Turn::Turn(EmbeddedTrainer &trainer, Purpose purpose)
    : lock(trainer.mutex, std::defer_lock) {
  if (trainer.process != getpid())
    fail("a trainer cannot be used in a forked process. Make another there");
  while (!lock.try_lock_for(std::chrono::milliseconds(50)))
    checkInterrupt();
  if (purpose == Purpose::Change && trainer.isFitting)
    fail("the trainer cannot be changed from within its own fit");
}

void EmbeddedTrainer::noteChange() {
  hasChanged = true;
  hasFreshWeights = false;
  lastRun.reset();
}

std::string EmbeddedTrainer::step(HostBatch given, std::optional<double> rate) {
  Turn turn(*this, Turn::Purpose::Change);
  Stopwatch stopwatch;
  const RunOptions &options = own.options;
  bool isInRange = !rate || (*rate >= 0 && *rate <= 1e30);
  if (!isInRange)
    fail("--lr must be from 0 to 1e+30, but is {}", *rate);
  if (!rate && schedule.dependsOnLength() &&
      state.getSchedulePosition() >= schedule.totalSteps)
    fail("the {} schedule {}", getName(schedule.shape),
         options.steps
             ? fmt::format("has come to its end, as --steps is {}. Give more, "
                           "or another --schedule",
                           *options.steps)
             : "follows from the length of the run, so it needs --steps");
  if (!options.dump.empty() && options.output.empty())
    fail("--dump needs --output");
  batch.clear();
  reader->readToTrain(std::move(given), model.getRecipe(), options.seed,
                      state.step + 1, batch);

  Inspector inspector(model.getExecutor(), options);
  Stepper stepper(model, numbers, schedule, inspector, state);
  noteChange();
  StepMetrics metrics = stepper.step(batch, stopwatch, rate);
  if (std::optional<std::string> cause = stepper.explainSkips())
    fail("training has diverged at step {}: {}", state.step,
         explainNonFinite(model).value_or(*cause));
  return metrics.describe(model.getTask()).getText();
}

int64_t EmbeddedTrainer::countSteps() {
  Turn turn(*this, Turn::Purpose::Read);
  return state.step;
}

ParsedKeywords EmbeddedTrainer::parseForInference(Command command,
                                                  const Keywords &given) const {
  ParsedKeywords parsed = parseKeywords(command, given, keywords);
  parsed.refuse({"--init", "--output", "--threads", "--endpoints", "--rank",
                 "--tls-ca", "--peer-timeout"},
                "does not apply: the trainer has its own weights and threads");
  return parsed;
}

DataRules EmbeddedTrainer::describe(const RunOptions &options) const {
  DataRules rules = describeData(program, options, "");
  const DataRules &held = reader->getRules();
  rules.classes = held.classes;
  rules.areClassesSettled = held.areClassesSettled;
  if (options.tokenizer == own.options.tokenizer) {
    rules.tokenizerFiles = held.tokenizerFiles;
    rules.hasTokenizer = held.hasTokenizer;
  }
  return rules;
}

std::string EmbeddedTrainer::evaluate(BatchSource *batches,
                                      const Keywords &given) {
  Turn turn(*this, Turn::Purpose::Read);
  // Parsing takes as long as a small batch does.
  RunOptions options = batches && given.empty()
                           ? own.options
                           : parseForInference(Command::Eval, given).options;
  // A run has an inspector of its own.
  std::optional<Inspector> inspector;
  options.dump.clear();
  if (!isFitting)
    inspector.emplace(model.getExecutor(), options);

  std::optional<Evaluation> evaluation;
  if (batches) {
    std::optional<BatchReader> other;
    const BatchReader &chosen =
        given.empty() ? *reader : other.emplace(describe(options));
    evaluation =
        runtime::evaluate(model, chosen.getRules(),
                          chosen.feedEvaluation(*batches), isInterrupted);
  } else if (options.evalData.empty()) {
    fail("there is nothing to evaluate: give batches or files");
  } else {
    evaluation = runtime::evaluate(
        model, Dataset(options.evalData, describe(options)), isInterrupted);
  }
  if (!evaluation)
    throw Interrupted();
  JsonWriter figures;
  return evaluation->addTo(figures).getText();
}

std::string EmbeddedTrainer::predict(std::optional<HostBatch> given,
                                     const Keywords &more) {
  Turn turn(*this, Turn::Purpose::Read);
  checkPredicts(model.getTask());
  if (hasFreshWeights)
    fail("the model's head has never been trained, so its predictions would be "
         "random");
  ParsedKeywords parsed = parseForInference(Command::Predict, more);
  parsed.refuse({"--text"}, "is for the command. Give the text itself");
  parsed.options.text = parsed.options.textPair = std::nullopt;
  DataRules rules = describe(parsed.options);
  if (!given) {
    Predictor(model, std::move(rules), parsed.options).run();
    return turn.results;
  }
  rules.ignoresLabels = true;
  Batch inputs;
  BatchReader(rules).read(std::move(*given), 0, 0, inputs);
  printPredictions(model, rules, inputs);
  return turn.results;
}

std::string EmbeddedTrainer::generate(const Keywords &given) {
  Turn turn(*this, Turn::Purpose::Read);
  RunOptions options = parseForInference(Command::Generate, given).options;
  Generator(model, describe(options), options).run();
  return turn.results;
}

} // namespace cogway::runtime
