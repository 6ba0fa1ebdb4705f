#include "cogway/Transforms/RecomputePolicy.h"

#include "llvm/ADT/StringExtras.h"

namespace cogway {

llvm::Expected<RecomputePolicy> RecomputePolicy::parse(llvm::StringRef text) {
  RecomputePolicy policy;
  policy.isAuto = text == "auto";
  if (policy.isAuto || text == "none")
    return policy;

  llvm::SmallVector<llvm::StringRef> names;
  text.split(names, ',');
  for (llvm::StringRef name : names) {
    name = name.trim();
    if (name == "gelu") {
      policy.activations = true;
    } else if (name == "attention-dropout") {
      policy.attentionDropout = true;
    } else if (name == "layer" || name.starts_with("layer:")) {
      int64_t count = 0;
      if (name != "layer" &&
          (name.split(':').second.getAsInteger(10, count) || count < 0))
        return llvm::createStringError(
            "'" + name + "' needs a number of layers, as in layer:4");
      if (policy.layers > 0)
        return llvm::createStringError("'" + text + "' names layer twice");
      policy.layers = count == 0 ? INT64_MAX : count;
    } else if (name == "auto" || name == "none") {
      return llvm::createStringError("'" + name + "' cannot be part of a list");
    } else {
      return llvm::createStringError(
          "unknown policy '" + name +
          "'; use auto, none, or a list of gelu, attention-dropout, layer and "
          "layer:N");
    }
  }
  return policy;
}

} // namespace cogway
