// Rotary positions, as transformers' configs describe them.

#ifndef COGWAY_LIB_MODELS_ROTARY_H
#define COGWAY_LIB_MODELS_ROTARY_H

#include "cogway/Models/Blocks.h"

namespace cogway::models {

/// The angle for each pair of a head's channels that one position adds.
/// `length` is the config's `max_position_embeddings`.
std::vector<double> readFrequencies(const Config &config, int64_t headSize,
                                    int64_t length);

/// The angles of a batch, which all layers share.
class Rotation {
public:
  Rotation(const Sequence &tokens, llvm::ArrayRef<double> frequencies);

  /// `x` has a row for each token, of any number of heads.
  Tensor turn(Tensor x) const;

private:
  Tensor cosines, sines;
};

} // namespace cogway::models

#endif // COGWAY_LIB_MODELS_ROTARY_H
