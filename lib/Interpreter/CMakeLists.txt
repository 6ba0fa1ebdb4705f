cogway_add_library(CogwayInterpreter
  Interpreter.cpp
  Primitives.cpp
  Sparse.cpp
  LINK CogwayTrainDialect)
# The op tests spend their time in these loops.
set_source_files_properties(Primitives.cpp PROPERTIES
  COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
