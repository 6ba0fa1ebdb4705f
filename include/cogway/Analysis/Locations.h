// Where an op stands in its model, in words.

#ifndef COGWAY_ANALYSIS_LOCATIONS_H
#define COGWAY_ANALYSIS_LOCATIONS_H

#include "mlir/IR/Location.h"
#include "llvm/Support/Path.h"

namespace cogway {

/// `file:line:column`, or a path in a built-in model's tree of modules.
inline std::string describe(mlir::Location location, bool withFolder) {
  if (auto file = location->findInstanceOf<mlir::FileLineColLoc>()) {
    llvm::StringRef path = file.getFilename();
    return ((withFolder ? path : llvm::sys::path::filename(path)) + ":" +
            llvm::Twine(file.getLine()) + ":" + llvm::Twine(file.getColumn()))
        .str();
  }
  auto name = location->findInstanceOf<mlir::NameLoc>();
  return name && !name.getName().empty() ? name.getName().str() : "model";
}

} // namespace cogway

#endif // COGWAY_ANALYSIS_LOCATIONS_H
