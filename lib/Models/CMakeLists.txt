cogway_add_library(CogwayModels
  Bert.cpp
  Blocks.cpp
  Config.cpp
  GPT2.cpp
  Models.cpp
  LINK CogwayRuntime CogwayTrainDialect)
