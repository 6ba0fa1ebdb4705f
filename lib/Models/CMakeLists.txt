cogway_add_library(CogwayModels
  Blocks.cpp
  Config.cpp
  GPT2.cpp
  Models.cpp
  LINK CogwayRuntime CogwayTrainDialect)
