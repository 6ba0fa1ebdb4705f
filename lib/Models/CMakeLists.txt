cogway_add_library(CogwayModels
  Bart.cpp
  Bert.cpp
  Blocks.cpp
  Config.cpp
  DistilBert.cpp
  Encoder.cpp
  EncoderDecoder.cpp
  GPT2.cpp
  Heads.cpp
  MindSpore.cpp
  Models.cpp
  Roberta.cpp
  LINK CogwayRuntime CogwayTrainDialect)
