cogway_tablegen(include/cogway/Pipeline/Passes.td docs/passes.md -gen-pass-doc)

cogway_add_library(CogwayPipeline Pipeline.cpp LINK CogwayCodeGen CogwayTransforms)
