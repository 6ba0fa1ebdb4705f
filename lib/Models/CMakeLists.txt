cogway_add_library(CogwayModels
  Bart.cpp
  Bert.cpp
  Blocks.cpp
  Config.cpp
  EncoderDecoder.cpp
  GPT2.cpp
  MindSpore.cpp
  Models.cpp
  LINK CogwayRuntime CogwayTrainDialect)
