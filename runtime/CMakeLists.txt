find_program(FLATC flatc REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(schemaHeader ${generated}/runtime/Schema/Program_generated.h)
add_custom_command(
  OUTPUT ${schemaHeader}
  COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api
          -o ${generated}/runtime/Schema
          ${CMAKE_CURRENT_SOURCE_DIR}/Schema/Program.fbs
  DEPENDS Schema/Program.fbs)
add_custom_target(CogwaySchemaHeader DEPENDS ${schemaHeader})

# All that the compiler and the runtime share: the schema and the kernel ABI.
add_library(CogwaySchema INTERFACE)
add_dependencies(CogwaySchema CogwaySchemaHeader)
target_include_directories(CogwaySchema INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(CogwaySchema SYSTEM INTERFACE ${generated})
