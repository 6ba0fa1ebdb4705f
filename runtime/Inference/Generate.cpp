#include "runtime/Inference/Generate.h"

#include "runtime/Data/Inputs.h"
#include "runtime/Data/Source.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace cogway::runtime {

Generator::Generator(Model &model, DataRules given, const RunOptions &options)
    : decoder(model), rules(std::move(given)), options(options),
      translates(rules.task == Task::Translate),
      codec(options.prompt || !options.data.empty() ? makeTextCodec(rules)
                                                    : nullptr),
      // A token has to be one that can be fed back, and spelt.
      constraints{.mostTokens = decoder.limitNewTokens(options.maxNewTokens),
                  .choices =
                      std::min({rules.classCount,
                                translates ? INT64_MAX : rules.vocabularySize,
                                codec ? codec->size() : INT64_MAX})} {
  if (options.beams > 1 && (options.temperature > 0.0 || options.topK > 0))
    fail("a beam search draws nothing at random, so --beams cannot go with "
         "--temperature or --top-k");
  if (translates || rules.hasTokenizer)
    constraints.end = rules.special.end;
  if (translates) {
    constraints.forcedFirst = rules.special.forcedFirst;
    if (rules.special.pad != rules.special.end)
      constraints.banned = rules.special.pad;
  }

  // No languages pair these files.
  DataRules unpaired{};
  for (const Input &input : listInputs(options.data, unpaired))
    readFile(input.path);
  if (options.data.empty())
    prompts = {
        check(options.prompt ? encode(*options.prompt) : options.promptIds)};
  for (const Tokens &prompt : prompts)
    decoder.countFitting({&prompt, 1}, options.beams, constraints.mostTokens);
}

Tokens Generator::encode(std::string_view text) const {
  return codec->encodeSource(rules.columns.sourcePrefix + std::string(text));
}

Tokens Generator::check(Tokens prompt) const {
  if (prompt.empty())
    fail("there is nothing to {}: give --prompt or --prompt-ids at least one "
         "token, or name a file with --data",
         translates ? "translate" : "continue");
  if (translates && std::ssize(prompt) > rules.maxLength)
    fail("the source has {} tokens, but the bound (--max-length) is {}",
         prompt.size(), rules.maxLength);
  for (int32_t token : prompt)
    if (token < 0 || token >= rules.vocabularySize)
      fail("token id {} in the prompt is out of range for a vocabulary of {}",
           token, rules.vocabularySize);
  return prompt;
}

/// A source is trimmed and truncated as in training.
void Generator::readFile(const std::string &path) {
  MappedFile file(path);
  if (detectFormat(file, rules.task) != Format::Text)
    fail("{}: prompts are read from plain text, with one on each line", path);
  int64_t truncated = 0;
  forEachLine(file, [&](std::string_view line) {
    if (trim(line).empty()) {
      ++blanks.back();
      return;
    }
    Tokens prompt = encode(translates ? trim(line) : line);
    if (translates && codec->truncate(prompt, Side::Source, rules.maxLength))
      ++truncated;
    prompts.push_back(check(std::move(prompt)));
    blanks.push_back(0);
  });
  if (truncated > 0)
    note("warning: {}: truncated {} to {} tokens (--max-length)", path,
         formatCount(truncated, "line"), rules.maxLength);
}

size_t
Generator::generateSome(size_t first,
                        const std::function<void(size_t, int32_t)> &emit) {
  std::span<const Tokens> some = std::span(prompts).subspan(first);
  some = some.first(
      decoder.countFitting(some, options.beams, constraints.mostTokens));
  if (constraints.mostTokens == 0)
    return some.size();
  if (options.beams > 1) {
    std::vector<Tokens> found = searchBeams(
        decoder, some, constraints, options.beams, options.lengthPenalty);
    for (size_t index = 0; index < found.size(); ++index)
      for (int32_t token : found[index])
        emit(index, token);
    return some.size();
  }

  // A prompt's draws do not depend on which others it runs with.
  Random root(options.seed, Random::Use::Sampling);
  std::vector<Random> randoms;
  for (size_t index = first; index < first + some.size(); ++index)
    randoms.push_back(index == 0 ? root
                                 : root.split(static_cast<int64_t>(index)));
  double temperature = options.temperature.value_or(translates ? 0 : 1);
  searchInTurn(
      decoder, some, constraints,
      [&](size_t index, std::span<const float> logits) {
        return sampleToken(logits, temperature, options.topK, randoms[index]);
      },
      emit);
  return some.size();
}

/// Prints the one prompt of a language model, and then each token as it comes.
void Generator::stream() {
  const Tokens &prompt = prompts.front();
  printResult(
      options.prompt.value_or(fmt::format("[{}", fmt::join(prompt, ", "))));
  // Whether a space comes first depends on the last token that spelt something.
  Tokens recent = prompt;
  generateSome(0, [&](size_t, int32_t token) {
    if (!codec)
      return printResult(fmt::format(", {}", token));
    size_t printed = codec->decode(recent).size();
    recent.push_back(token);
    printResult(codec->decode(recent).substr(printed));
    if (!codec->decode({&token, 1}).empty())
      recent = {token};
  });
  printResult(codec ? "\n" : "]\n");
}

void Generator::printLines() {
  auto spell = [&](const Tokens &tokens) {
    if (!codec)
      return fmt::format("[{}]", fmt::join(tokens, ", "));
    std::string text = codec->decode(tokens);
    if (!translates)
      return nlohmann::json(text).dump(
          -1, ' ', false, nlohmann::json::error_handler_t::replace);
    std::ranges::replace_if(
        text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    return text;
  };
  for (size_t first = 0; first < prompts.size();) {
    std::vector<Tokens> results;
    size_t count = generateSome(first, [&](size_t index, int32_t token) {
      results.resize(std::max(results.size(), index + 1));
      results[index].push_back(token);
    });
    results.resize(count);
    for (Tokens &tokens : results) {
      if (!translates)
        tokens.insert(tokens.begin(), prompts[first].begin(),
                      prompts[first].end());
      printResult(std::string(blanks[first++], '\n') + spell(tokens) + '\n');
    }
  }
  if (!options.data.empty())
    printResult(std::string(blanks.back(), '\n'));
}

void Generator::run() {
  if (translates || !options.data.empty())
    printLines();
  else
    stream();
}

} // namespace cogway::runtime
