#include "runtime/Inference/Evaluate.h"

#include <algorithm>
#include <cmath>

namespace cogway::runtime {

JsonWriter &Evaluation::addTo(JsonWriter &object) const {
  return object.addNumber("eval_loss", loss)
      .addNumber("eval_perplexity", std::exp(loss))
      .addInteger("eval_labels", labels);
}

std::optional<Evaluation> evaluate(Model &model, const Dataset &dataset,
                                   const std::function<bool()> &shouldStop) {
  double total = 0;
  int64_t labels = 0;
  Batch batch;
  for (int64_t next = 0; next < dataset.size();) {
    if (shouldStop())
      return std::nullopt;
    batch.clear();
    int64_t end =
        std::min(next + model.getRecipe().batch_size(), dataset.size());
    while (next < end)
      dataset.appendTo(batch, next++);
    total += model.evaluate(batch) * static_cast<double>(batch.labelCount);
    labels += batch.labelCount;
  }
  return Evaluation{labels > 0 ? total / static_cast<double>(labels) : 0,
                    labels};
}

} // namespace cogway::runtime
