#include "runtime/Model/Decoder.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Caller.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace cogway::runtime {

Decoder::Decoder(Model &model)
    : model(model), executor(model.getExecutor()), rules(model.getDataRules()),
      translates(rules.task == Task::Translate),
      // In training, nothing follows a language model's last position.
      window(std::max<int64_t>(rules.maxLength - (translates ? 0 : 1), 1)) {
  const Program &program = executor.getProgram();
  if (!findByName(program->entries(), abi::entry::kDecode))
    fail("this model cannot generate: its program has no '{}' entry point",
         abi::entry::kDecode);
  const schema::Port &logits =
      getByName(program.getEntry(abi::entry::kDecode).outputs(), "output",
                abi::output::kNextLogits);
  if (logits.shape()->size() != 2)
    fail("the program's '{}' are not a matrix", abi::output::kNextLogits);
  width = evaluateExtent(*logits.shape()->Get(1), program.getBounds());
  if (!findByName(program->entries(), abi::entry::kExtend))
    return;
  // A model with no attention has nothing to keep.
  cacheRows = INT32_MAX;
  for (const schema::State *state : *program->states())
    if (state->role() == schema::Role::Cache &&
        state->name()->string_view().starts_with(abi::prefix::kKeys))
      cacheRows = getShape(*state).front();
}

int64_t Decoder::limitNewTokens(int64_t wanted) const {
  return translates ? std::min(wanted, window) : wanted;
}

int64_t Decoder::getStartLength(const Tokens &prompt) const {
  return translates ? 1 : std::min(std::ssize(prompt), window);
}

size_t Decoder::countFitting(std::span<const Tokens> prompts, int64_t beams,
                             int64_t newTokens) const {
  using namespace abi::dimension;
  const Program &program = executor.getProgram();
  int64_t mostHypotheses = program.getBound(kHypotheses);
  int64_t mostRows = cacheRows > 0 ? cacheRows : INT64_MAX;
  int64_t count = 0, tokens = 0, rows = 0;
  for (const Tokens &prompt : prompts) {
    int64_t start = getStartLength(prompt);
    tokens += translates ? std::ssize(prompt) : start;
    rows +=
        start + beams * std::clamp<int64_t>(newTokens - 1, 0, window - start);
    if (count == std::min(program.getBound(kPrompts), mostHypotheses / beams) ||
        tokens > std::min(program.getBound(kTokens), mostRows) ||
        rows > mostRows)
      break;
    ++count;
  }
  if (count == 0)
    fail(
        "the key-value cache holds {} in up to {} hypotheses, which is too few "
        "for {} of {}. Lower --beams or --max-new-tokens, or compile with a "
        "larger --cache-tokens",
        formatCount(cacheRows, "token"), mostHypotheses,
        formatCount(beams, "beam"), formatCount(newTokens, "token"));
  return count;
}

void Decoder::start(std::span<const Tokens> given) {
  prompts = given;
  hypotheses.clear();
  usedRows = 0;
  isCached = cacheRows > 0;
  for (size_t index = 0; index < prompts.size(); ++index) {
    std::vector<int32_t> rows(getStartLength(prompts[index]));
    std::iota(rows.begin(), rows.end(), usedRows);
    usedRows += static_cast<int32_t>(rows.size());
    hypotheses.push_back({index, {}, std::move(rows)});
  }
  runOnContexts();
}

void Decoder::extend(std::span<const Successor> successors) {
  checkInterrupt();
  std::vector<int> heirs(hypotheses.size());
  for (const Successor &successor : successors)
    ++heirs[successor.parent];
  std::vector<Hypothesis> next;
  for (auto [parent, token] : successors) {
    if (--heirs[parent] == 0)
      next.push_back(std::move(hypotheses[parent]));
    else
      next.push_back(hypotheses[parent]);
    next.back().tokens.push_back(token);
    // A window that slides changes every position.
    isCached &= std::ssize(next.back().rows) < window;
  }
  hypotheses = std::move(next);
  if (isCached)
    runOnNewTokens();
  else
    runOnContexts();
}

std::span<const float> Decoder::getLogProbabilities(size_t hypothesis) const {
  return std::span(logProbabilities)
      .subspan(hypothesis * width, std::min(width, rules.classCount));
}

void Decoder::runOnContexts() {
  Batch batch;
  for (const Hypothesis &hypothesis : hypotheses) {
    Example example;
    example.ids = prompts[hypothesis.prompt];
    const Tokens &tokens = hypothesis.tokens;
    if (translates) {
      // The decoder's input is this shifted right, so the last is never read.
      example.target = tokens;
      example.target.push_back(0);
    } else {
      example.ids.insert(example.ids.end(),
                         tokens.end() - std::min(std::ssize(tokens), window),
                         tokens.end());
      example.ids.erase(example.ids.begin(),
                        example.ids.end() -
                            std::min(std::ssize(example.ids), window));
      example.labels = example.ids;
    }
    batch.append(example);
  }
  logProbabilities.resize(hypotheses.size() * width);
  model.decode(batch, logProbabilities);
}

void Decoder::runOnNewTokens() {
  using namespace abi::dimension;
  using namespace abi::input;
  std::map<std::string_view, std::vector<int32_t>> inputs{
      {kContextSegments, {0}}, {kNewSegments, {0}}, {kSegments, {0}}};
  std::vector<int32_t> &context = inputs[kContextRows];
  std::vector<int32_t> &beams = inputs[kBeamSegments];
  beams.resize(prompts.size() + 1);
  int64_t longest = 0, longestPrompt = 0;
  for (Hypothesis &hypothesis : hypotheses) {
    inputs[kNewIds].push_back(hypothesis.tokens.back());
    inputs[kNewPositions].push_back(
        static_cast<int32_t>(hypothesis.rows.size()));
    inputs[kNewRows].push_back(usedRows);
    inputs[kNewSegments].push_back(inputs[kNewSegments].back() + 1);
    hypothesis.rows.push_back(usedRows++);
    context.insert(context.end(), hypothesis.rows.begin(),
                   hypothesis.rows.end());
    inputs[kContextSegments].push_back(static_cast<int32_t>(context.size()));
    longest = std::max(longest, std::ssize(hypothesis.rows));
    ++beams[hypothesis.prompt + 1];
  }
  int64_t mostBeams = std::ranges::max(beams);
  std::partial_sum(beams.begin(), beams.end(), beams.begin());
  for (const Tokens &prompt : prompts) {
    inputs[kSegments].push_back(inputs[kSegments].back() +
                                static_cast<int32_t>(prompt.size()));
    longestPrompt = std::max(longestPrompt, std::ssize(prompt));
  }

  std::vector<std::pair<const char *, int64_t>> sizes{
      {kHypotheses, std::ssize(hypotheses)},
      {kContext, std::ssize(context)},
      {translates ? kLongestTarget : kLongest, longest}};
  if (translates)
    sizes.insert(sizes.end(), {{kPrompts, std::ssize(prompts)},
                               {kBeams, mostBeams},
                               {kTokens, inputs[kSegments].back()},
                               {kLongest, longestPrompt}});
  const Program &program = executor.getProgram();
  for (auto [name, value] : sizes)
    if (program.findDimension(name))
      executor.setDimension(name, value);
  for (const schema::Port *port :
       *program.getEntry(abi::entry::kExtend).inputs()) {
    std::string_view name = port->name()->string_view();
    executor.writeInput(abi::entry::kExtend, name,
                        std::as_bytes(std::span(inputs[name])));
  }
  executor.call(abi::entry::kExtend);
  logProbabilities.resize(hypotheses.size() * width);
  executor.readOutput(abi::entry::kExtend, abi::output::kNextLogits,
                      std::as_writable_bytes(std::span(logProbabilities)));
}

} // namespace cogway::runtime
