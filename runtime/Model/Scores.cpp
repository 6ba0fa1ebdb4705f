#include "runtime/Model/Scores.h"

namespace cogway::runtime {

void Term::add(const Term &other, double weight) {
  loss += other.loss * weight;
  accuracy += other.accuracy * weight;
}

void Scores::add(const Scores &other, double weight) {
  loss += other.loss * weight;
  labels.add(other.labels, weight);
  examples.add(other.examples, weight);
}

void Scores::addToMean(const Scores &step, int64_t count) {
  auto update = [&](double &mean, double value) {
    mean =
        count == 1 ? value : mean + (value - mean) / static_cast<double>(count);
  };
  update(loss, step.loss);
  for (Term Scores::*term : {&Scores::labels, &Scores::examples}) {
    update((this->*term).loss, (step.*term).loss);
    update((this->*term).accuracy, (step.*term).accuracy);
  }
}

JsonWriter &Scores::addDetailsTo(JsonWriter &object, Task task,
                                 std::string_view prefix) const {
  auto add = [&](const char *name, double value) {
    object.addNumber(std::string(prefix) + name, value);
  };
  if (isMasked(task)) {
    add("lm_example_loss", labels.loss);
    add("masked_lm_accuracy", labels.accuracy);
  }
  if (task == Task::BertPretrain) {
    add("next_sentence_loss", examples.loss);
    add("next_sentence_accuracy", examples.accuracy);
  }
  if (task == Task::Classify)
    add("accuracy", examples.accuracy);
  if (task == Task::ClassifyTokens)
    add("accuracy", labels.accuracy);
  return object;
}

} // namespace cogway::runtime
