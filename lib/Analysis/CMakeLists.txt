# Planning algorithms know nothing of MLIR.
add_library(CogwayPlanning STATIC ArenaPlanner.cpp BlockPlanner.cpp RebuildPlanner.cpp Threshold.cpp)
target_include_directories(CogwayPlanning PUBLIC ${PROJECT_SOURCE_DIR}/include)

cogway_add_library(CogwayAnalysis FusionGroups.cpp LINK CogwayPlanning CogwayTrainDialect)
