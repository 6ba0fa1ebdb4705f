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
  Llama.cpp
  MindSpore.cpp
  Models.cpp
  Roberta.cpp
  Rotary.cpp
  T5.cpp
  LINK CogwayRuntime CogwayTrainDialect)
