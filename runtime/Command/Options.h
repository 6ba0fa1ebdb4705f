// The run options. `docs/running.md` describes each.

#ifndef COGWAY_RUNTIME_COMMAND_OPTIONS_H
#define COGWAY_RUNTIME_COMMAND_OPTIONS_H

#include "runtime/Command/FromRecipe.h"
#include "runtime/Data/Columns.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

enum class Command : uint8_t {
  Train,
  Eval,
  Predict,
  Generate,
  Tokenize,
  Serve
};

inline constexpr std::array kCommands{Command::Train,    Command::Eval,
                                      Command::Predict,  Command::Generate,
                                      Command::Tokenize, Command::Serve};

enum class Schedule : uint8_t {
  Constant,
  Linear,
  Cosine,
  ModelGarden,
  MindSpore,
  Exponential,
  Piecewise
};

inline constexpr std::array<std::string_view, 7> kScheduleNames{
    "constant",  "linear",      "cosine",   "model-garden",
    "mindspore", "exponential", "piecewise"};

inline std::string_view getName(Schedule schedule) {
  return kScheduleNames[static_cast<size_t>(schedule)];
}

/// The acceptable range of a figure in the summary, ends included.
struct Expectation {
  std::string key;
  double low;
  double high;
};

/// Each command reads only the options that `addCommand` registers for it.
struct RunOptions {
  std::vector<std::string> data;
  std::vector<std::string> evalData;
  std::string init;
  /// Whether `init` gives only the encoder.
  bool initEncoderOnly = false;
  std::string tokenizer;
  /// For `translate`: the two sides' file suffixes, or their keys in a row.
  std::string sourceLanguage;
  std::string targetLanguage;
  ColumnNames columns;
  std::string output;
  uint64_t seed = 0;
  /// 0 means every usable core.
  int threads = 0;
  /// In seconds.
  double peerTimeout = 300;
  FromRecipe fromRecipe;

  // Parameter servers.
  std::vector<std::string> endpoints;
  std::string listen = "127.0.0.1:0";
  /// Among the trainers, or for `serve` among the servers.
  std::optional<int> rank;
  std::string tlsAuthority, tlsCertificate, tlsKey;

  // Training.
  std::optional<int64_t> steps;
  double epochs = 1;
  /// Without it, an epoch is a pass over the data.
  std::optional<int64_t> stepsPerEpoch;
  bool dropLast = false;
  bool noShuffle = false;
  int64_t shuffleBuffer = 10'000;
  /// Without it, checkpoints go by the clock. 0 means only at the end.
  std::optional<int64_t> saveEvery;
  bool saveEveryEpoch = false;
  int64_t keepCheckpoints = 2;
  /// The figure that chooses the best model, or "none".
  std::optional<std::string> keepBest;
  /// 0 means only at the end.
  int64_t evalEvery = 0;
  int64_t stepsPerLoop = 1;
  bool profile = false;
  std::vector<Expectation> expectations;
  /// Not an option: the time that the caller spent compiling, for the summary.
  double compileSeconds = 0;

  // The update. What is empty has a default that depends on the rest, and it is
  // an error to give what does not apply.
  std::optional<double> learningRate;
  Schedule schedule = Schedule::Linear;
  std::optional<int64_t> warmupSteps, decayStart, decaySteps;
  double endLearningRate = 0;
  std::optional<double> minLearningRate, decayRate;
  bool staircase = false;
  std::vector<int64_t> rateBoundaries;
  std::vector<double> rateValues;
  double weightDecay = 0;
  std::optional<double> momentum, adamBeta1, adamBeta2, rho, epsilon;
  std::optional<double> ftrlL1, ftrlL2, ftrlPower;
  std::optional<double> clipNorm, clipLow, clipHigh;
  std::optional<double> initialLossScale;
  std::optional<int64_t> lossScaleWindow;

  // Eager mode.
  bool stopOnNonFinite = false;
  std::vector<std::string> dump;
  int64_t dumpEvery = 1;

  // Prediction.
  std::optional<std::string> text, textPair;

  // Generation.
  std::optional<std::string> prompt;
  std::vector<int32_t> promptIds;
  int64_t maxNewTokens = 200;
  /// The default is 1 for a language model, and 0 for a translation or a beam
  /// search.
  std::optional<double> temperature;
  /// 0 means no limit.
  int64_t topK = 0;
  int64_t beams = 1;
  double lengthPenalty = 1;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_OPTIONS_H
