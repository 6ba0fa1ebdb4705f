#include "runtime/Inference/Search.h"

#include "runtime/Support/Error.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cogway::runtime {

static void checkFinite(std::span<const float> logits, double largest) {
  // With no early exit, the loop vectorises.
  bool hasNaN = false;
  for (float logit : logits)
    hasNaN |= std::isnan(logit);
  if (hasNaN || !std::isfinite(largest))
    fail("the model's logits are not finite");
}

int32_t sampleToken(std::span<const float> logits, double temperature,
                    int64_t topK, Random &random) {
  auto largest = std::ranges::max_element(logits);
  checkFinite(logits, *largest);
  if (temperature == 0)
    return static_cast<int32_t>(largest - logits.begin());

  std::vector<int32_t> candidates(logits.size());
  std::iota(candidates.begin(), candidates.end(), 0);
  if (topK > 0 && topK < std::ssize(candidates)) {
    // Ties go to the lower id, so every standard library gives one order.
    std::ranges::partial_sort(
        candidates, candidates.begin() + topK, {},
        [&](int32_t token) { return std::pair(-logits[token], token); });
    candidates.resize(topK);
  }

  std::vector<double> cumulative;
  cumulative.reserve(candidates.size());
  double total = 0;
  for (int32_t token : candidates) {
    total += std::exp((logits[token] - *largest) / temperature);
    cumulative.push_back(total);
  }
  auto drawn = std::upper_bound(cumulative.begin(), cumulative.end() - 1,
                                random.nextFraction() * total);
  return candidates[drawn - cumulative.begin()];
}

/// Copies a hypothesis's log-probabilities, less those that are ruled out.
static void constrain(const Decoder &decoder, size_t hypothesis,
                      const Constraints &constraints,
                      std::vector<float> &scores) {
  std::span<const float> all =
      decoder.getLogProbabilities(hypothesis).first(constraints.choices);
  scores.assign(all.begin(), all.end());
  if (constraints.banned >= 0 && constraints.banned < constraints.choices)
    scores[constraints.banned] = -INFINITY;
  if (constraints.forcedFirst >= 0 &&
      constraints.forcedFirst < constraints.choices &&
      decoder.getHypotheses()[hypothesis].tokens.empty()) {
    std::ranges::fill(scores, -INFINITY);
    scores[constraints.forcedFirst] = 0;
  }
}

void searchInTurn(
    Decoder &decoder, std::span<const Tokens> prompts,
    const Constraints &constraints,
    const std::function<int32_t(size_t, std::span<const float>)> &choose,
    const std::function<void(size_t, int32_t)> &emit) {
  decoder.start(prompts);
  std::vector<float> scores;
  for (int64_t length = 1;; ++length) {
    std::vector<Decoder::Successor> successors;
    for (size_t index = 0; index < decoder.getHypotheses().size(); ++index) {
      size_t prompt = decoder.getHypotheses()[index].prompt;
      constrain(decoder, index, constraints, scores);
      int32_t token = choose(prompt, scores);
      emit(prompt, token);
      if (token != constraints.end && length < constraints.mostTokens)
        successors.push_back({index, token});
    }
    if (successors.empty())
      return;
    decoder.extend(successors);
  }
}

namespace {

struct Candidate {
  double score;
  Decoder::Successor successor;
};

/// The best `count` of what it is offered, best first. The earlier wins a tie.
template <typename Item>
class Best {
public:
  explicit Best(int64_t count) : count(count) {}

  /// What an item has to beat.
  double getBar() const {
    return std::ssize(items) < count ? -INFINITY : items.back().score;
  }

  void offer(Item item) {
    auto place = std::ranges::upper_bound(items, item.score, std::greater(),
                                          &Item::score);
    items.insert(place, std::move(item));
    if (std::ssize(items) > count)
      items.pop_back();
  }

  std::vector<Item> items;

private:
  int64_t count;
};

struct Finished {
  double score;
  Tokens tokens;
};

} // namespace

/// The rules for finishing and stopping are transformers' defaults.
std::vector<Tokens> searchBeams(Decoder &decoder,
                                std::span<const Tokens> prompts,
                                const Constraints &constraints, int64_t beams,
                                double lengthPenalty) {
  decoder.start(prompts);
  std::vector<Best<Finished>> finished(prompts.size(), Best<Finished>(beams));
  std::vector<double> totals(prompts.size());
  std::vector<float> scores;
  for (int64_t length = 1;; ++length) {
    std::span<const Decoder::Hypothesis> hypotheses = decoder.getHypotheses();
    // Each hypothesis can end only once, so this leaves `beams` that go on.
    std::vector<Best<Candidate>> candidates(prompts.size(),
                                            Best<Candidate>(2 * beams));
    for (size_t index = 0; index < hypotheses.size(); ++index) {
      Best<Candidate> &best = candidates[hypotheses[index].prompt];
      constrain(decoder, index, constraints, scores);
      double bar = best.getBar() - totals[index];
      for (int32_t token = 0; token < std::ssize(scores); ++token) {
        if (scores[token] > bar) {
          best.offer({totals[index] + scores[token], {index, token}});
          bar = best.getBar() - totals[index];
        }
      }
      checkFinite(scores, best.items.empty() ? NAN : best.items.front().score);
    }

    double divisor = std::pow(length, lengthPenalty);
    std::vector<Decoder::Successor> successors;
    totals.clear();
    for (size_t prompt = 0; prompt < prompts.size(); ++prompt) {
      std::vector<Candidate> running;
      int64_t rank = 0;
      for (const auto &[score, successor] : candidates[prompt].items) {
        bool ends = successor.token == constraints.end ||
                    length == constraints.mostTokens;
        if (ends && rank < beams) {
          Tokens tokens = hypotheses[successor.parent].tokens;
          tokens.push_back(successor.token);
          finished[prompt].offer({score / divisor, std::move(tokens)});
        } else if (!ends && std::ssize(running) < beams) {
          running.push_back({score, successor});
        }
        ++rank;
      }
      if (running.empty() ||
          running.front().score / divisor <= finished[prompt].getBar())
        continue;
      for (const auto &[score, successor] : running) {
        successors.push_back(successor);
        totals.push_back(score);
      }
    }
    if (successors.empty())
      break;
    decoder.extend(successors);
  }

  std::vector<Tokens> results;
  results.reserve(prompts.size());
  for (Best<Finished> &best : finished)
    results.push_back(std::move(best.items.front().tokens));
  return results;
}

} // namespace cogway::runtime
