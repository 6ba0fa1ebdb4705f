set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
foreach(schema Messages Program)
  set(header ${generated}/runtime/Schema/${schema}_generated.h)
  add_custom_command(
    OUTPUT ${header}
    COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api
            -o ${generated}/runtime/Schema
            ${CMAKE_CURRENT_SOURCE_DIR}/Schema/${schema}.fbs
    DEPENDS Schema/${schema}.fbs)
  list(APPEND schemaHeaders ${header})
endforeach()
add_custom_target(CogwaySchemaHeader DEPENDS ${schemaHeaders})

# All that the compiler and the runtime share: the schema and the kernel ABI.
add_library(CogwaySchema INTERFACE)
add_dependencies(CogwaySchema CogwaySchemaHeader)
target_include_directories(CogwaySchema INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(CogwaySchema SYSTEM INTERFACE ${generated} ${FLATBUFFERS_INCLUDE_DIR})

# Enough to run a program on a CPU. Besides the C++ library it needs only headers,
# so its sources cross-compile as they are.
add_library(CogwayExecutor STATIC
  CPU/Ceilings.cpp
  CPU/CpuDevice.cpp
  CPU/Host.cpp
  CPU/Pages.cpp
  CPU/ThreadPool.cpp
  CPU/Wave.cpp
  Collectives/Group.cpp
  Executor/Executor.cpp
  Executor/Profile.cpp
  Program/ProductShape.cpp
  Program/Program.cpp
  Program/Verifier.cpp
  Support/Caller.cpp
  Support/Error.cpp
  Support/Format.cpp
  Support/Text.cpp)
target_include_directories(CogwayExecutor SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
target_link_libraries(CogwayExecutor PUBLIC CogwaySchema Threads::Threads)
# Parsing these would take most of the time of each of the runtime's files.
target_precompile_headers(CogwayExecutor PRIVATE
  <algorithm> <chrono> <condition_variable> <deque> <filesystem> <functional> <map>
  <random> <ranges> <set> <span> <thread> <unordered_map>
  <flatbuffers/flatbuffers.h> <fmt/format.h>)

# The CUDA device too. It needs no CUDA header or library to build.
add_library(CogwayDevices STATIC
  CUDA/Blas.cpp
  CUDA/Buckets.cpp
  CUDA/Collectives.cpp
  CUDA/CudaDevice.cpp
  CUDA/Driver.cpp
  CUDA/Gpu.cpp
  CUDA/Graphs.cpp
  CUDA/Modules.cpp
  CUDA/Ordering.cpp
  CUDA/Products.cpp
  CUDA/Ranges.cpp
  CUDA/Transfers.cpp
  Devices/Devices.cpp
  Support/Library.cpp)
target_precompile_headers(CogwayDevices REUSE_FROM CogwayExecutor)
target_link_libraries(CogwayDevices PUBLIC CogwayExecutor PRIVATE ${CMAKE_DL_LIBS})

add_library(CogwayRuntime STATIC
  Checkpoint/Checkpoint.cpp
  Checkpoint/Checksum.cpp
  Checkpoint/RankStates.cpp
  Checkpoint/SavedTensors.cpp
  Collectives/Launcher.cpp
  Collectives/Mpi.cpp
  Collectives/MpiGroup.cpp
  Collectives/Requests.cpp
  Command/ColumnOptions.cpp
  Command/CommandLine.cpp
  Command/HandOver.cpp
  Command/Help.cpp
  Command/Keywords.cpp
  Command/Mistakes.cpp
  Command/Ranks.cpp
  Command/RecipeFile.cpp
  Command/Run.cpp
  Command/RunOptions.cpp
  Command/Servers.cpp
  Command/Tokenize.cpp
  Command/UpdateOptions.cpp
  Data/Batch.cpp
  Data/Bytes.cpp
  Data/Cells.cpp
  Data/Classes.cpp
  Data/Conll.cpp
  Data/Corpus.cpp
  Data/Dataset.cpp
  Data/ExampleList.cpp
  Data/ExampleMaker.cpp
  Data/Fields.cpp
  Data/Finishing.cpp
  Data/Header.cpp
  Data/Inputs.cpp
  Data/Intake.cpp
  Data/JsonRows.cpp
  Data/Labels.cpp
  Data/Layout.cpp
  Data/Loader.cpp
  Data/Objects.cpp
  Data/ParallelText.cpp
  Data/Parquet.cpp
  Data/Prefetcher.cpp
  Data/Quoting.cpp
  Data/Record.cpp
  Data/Rows.cpp
  Data/Rules.cpp
  Data/Sampler.cpp
  Data/Sentences.cpp
  Data/Source.cpp
  Data/Table.cpp
  Data/TokenRows.cpp
  Data/Workers.cpp
  Eager/DumpFile.cpp
  Eager/Inspector.cpp
  Inference/Agreement.cpp
  Inference/Evaluate.cpp
  Inference/Generate.cpp
  Inference/Predict.cpp
  Inference/Search.cpp
  Memory/Budget.cpp
  Memory/Resident.cpp
  Memory/Spool.cpp
  Model/ClassNames.cpp
  Model/DataSetup.cpp
  Model/Decoder.cpp
  Model/FieldInputs.cpp
  Model/InitialWeights.cpp
  Model/Lookups.cpp
  Model/Model.cpp
  Model/Scores.cpp
  Package/Package.cpp
  Records/Features.cpp
  Records/RecordFile.cpp
  Records/RecordStream.cpp
  Servers/Address.cpp
  Servers/BlockStore.cpp
  Servers/Catalog.cpp
  Servers/Cluster.cpp
  Servers/Link.cpp
  Servers/LocalJob.cpp
  Servers/Outbox.cpp
  Servers/RemoteWeights.cpp
  Servers/Server.cpp
  Servers/Session.cpp
  Servers/Team.cpp
  Servers/TrainerGroup.cpp
  Servers/Wire.cpp
  Support/Files.cpp
  Support/Hash.cpp
  Support/Json.cpp
  Support/Random.cpp
  Support/Self.cpp
  Support/TextReader.cpp
  Support/Suggest.cpp
  Tokenizer/AddedTokens.cpp
  Tokenizer/ByteLevel.cpp
  Tokenizer/CharacterMap.cpp
  Tokenizer/Components.cpp
  Tokenizer/Decoder.cpp
  Tokenizer/LearnMerges.cpp
  Tokenizer/Merger.cpp
  Tokenizer/Models.cpp
  Tokenizer/Normalizer.cpp
  Tokenizer/Pattern.cpp
  Tokenizer/PieceModel.cpp
  Tokenizer/PieceVocabulary.cpp
  Tokenizer/SentencePiece.cpp
  Tokenizer/Splitter.cpp
  Tokenizer/TextCodec.cpp
  Tokenizer/TokenRoles.cpp
  Tokenizer/Tokenizer.cpp
  Tokenizer/TokenizerFiles.cpp
  Tokenizer/TokenizerJson.cpp
  Tokenizer/Unicode.cpp
  Tokenizer/Vocabulary.cpp
  Tokenizer/VocabularyFiles.cpp
  Tokenizer/VocabularyLearner.cpp
  Tokenizer/WordCache.cpp
  Training/BestModel.cpp
  Training/Events.cpp
  Training/Hyperparameters.cpp
  Training/Interrupts.cpp
  Training/Loop.cpp
  Training/LossCurve.cpp
  Training/Metrics.cpp
  Training/OutputFolder.cpp
  Training/Plan.cpp
  Training/ProfileReport.cpp
  Training/Progress.cpp
  Training/Schedule.cpp
  Training/Settings.cpp
  Training/Stepper.cpp
  Training/Summary.cpp
  Training/Trainer.cpp
  Weights/Adapters.cpp
  Weights/Blocks.cpp
  Weights/Export.cpp
  Weights/Floats.cpp
  Weights/Folder.cpp
  Weights/ReplacedWeights.cpp
  Weights/Safetensors.cpp
  Weights/States.cpp
  Weights/StoredWeights.cpp)
target_precompile_headers(CogwayRuntime REUSE_FROM CogwayExecutor)
target_include_directories(CogwayRuntime SYSTEM PRIVATE
  ${CRCUTIL_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR} ${TOML_INCLUDE_DIR})
target_link_libraries(CogwayRuntime
  PUBLIC CogwayDevices CLI11::CLI11 nlohmann_json::nlohmann_json
  PRIVATE ${PCRE2_ARCHIVE} ${UTF8PROC_ARCHIVE} ${XXHASH_ARCHIVE} ${ZLIB_ARCHIVE})

# Apart from the rest, so that only a trainer with servers carries it. Archives
# again: gRPC's shared libraries change their names with every release.
set(grpcArchives ${GRPC_STATIC_LIBRARIES})
list(REMOVE_DUPLICATES grpcArchives)
list(REMOVE_ITEM grpcArchives dl rt)
list(TRANSFORM grpcArchives REPLACE ".+" "-l:lib\\0.a")
add_library(CogwayGrpc STATIC Servers/Grpc.cpp)
target_include_directories(CogwayGrpc SYSTEM PRIVATE ${GRPC_INCLUDE_DIRS})
target_link_directories(CogwayGrpc PUBLIC ${GRPC_STATIC_LIBRARY_DIRS})
target_link_libraries(CogwayGrpc
  PUBLIC CogwayRuntime
  PRIVATE "$<LINK_GROUP:RESCAN,${grpcArchives}>")

add_subdirectory(Embedding)
