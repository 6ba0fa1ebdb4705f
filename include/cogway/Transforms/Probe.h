// A tensor that eager mode shows to the runtime.

#ifndef COGWAY_TRANSFORMS_PROBE_H
#define COGWAY_TRANSFORMS_PROBE_H

#include "mlir/IR/Builders.h"

namespace cogway {

/// On a `train.barrier`: the probe of its operand.
inline constexpr llvm::StringLiteral kProbe = "cogway.probe";
/// On a fusion, and on the launch and dispatch that it becomes: a list of
/// `[index of a result, its type, its probe]`.
inline constexpr llvm::StringLiteral kProbes = "cogway.probes";

/// The fields are those of `Probe` in runtime/Schema/Program.fbs.
struct Probe {
  static Probe read(mlir::Attribute attribute) {
    auto fields = llvm::cast<mlir::DictionaryAttr>(attribute);
    auto getText = [&](llvm::StringRef key) {
      auto text = fields.getAs<mlir::StringAttr>(key);
      return text ? text.str() : "";
    };
    return {getText("name"), getText("source"), fields.contains("gradient"),
            fields.contains("may_be_infinite")};
  }

  mlir::Attribute write(mlir::OpBuilder &b) const {
    mlir::NamedAttrList fields;
    fields.set("name", b.getStringAttr(name));
    fields.set("source", b.getStringAttr(source));
    if (isGradient)
      fields.set("gradient", b.getUnitAttr());
    if (mayBeInfinite)
      fields.set("may_be_infinite", b.getUnitAttr());
    return fields.getDictionary(b.getContext());
  }

  std::string name, source;
  bool isGradient = false, mayBeInfinite = false;
};

} // namespace cogway

#endif // COGWAY_TRANSFORMS_PROBE_H
