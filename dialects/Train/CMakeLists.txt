set(source dialects/Train/Ops.td)
cogway_tablegen(${source} Train/Dialect.h.inc -gen-dialect-decls)
cogway_tablegen(${source} Train/Dialect.cpp.inc -gen-dialect-defs)
cogway_tablegen(${source} Train/Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=train)
cogway_tablegen(${source} Train/Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=train)
cogway_tablegen(${source} Train/Types.h.inc -gen-typedef-decls -typedefs-dialect=train)
cogway_tablegen(${source} Train/Types.cpp.inc -gen-typedef-defs -typedefs-dialect=train)
cogway_tablegen(${source} Train/Ops.h.inc -gen-op-decls)
cogway_tablegen(${source} Train/Ops.cpp.inc -gen-op-defs)
cogway_tablegen(${source} docs/train-dialect.md -gen-dialect-doc -dialect=train)
cogway_tablegen(dialects/Train/Interfaces.td Train/Interfaces.h.inc -gen-op-interface-decls)
cogway_tablegen(dialects/Train/Interfaces.td Train/Interfaces.cpp.inc -gen-op-interface-defs)

cogway_add_library(CogwayTrainDialect
  Attention.cpp
  Collectives.cpp
  Composites.cpp
  Dialect.cpp
  Dim.cpp
  DimensionRule.cpp
  Lanes.cpp
  Movement.cpp
  Pointwise.cpp
  Reductions.cpp
  Rotary.cpp
  Sampled.cpp
  Segments.cpp
  Signature.cpp
  Sparse.cpp
  Structure.cpp
  Syntax.cpp
  Tensor.cpp)
