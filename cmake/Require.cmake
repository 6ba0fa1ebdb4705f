# Stops the configuration unless VARIABLE is true. Whatever is missing, the
# message has the one command that installs everything.
function(cogway_require variable what)
  if(${variable})
    return()
  endif()
  file(STRINGS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/packages.txt packages REGEX "^[a-z]")
  if(SKBUILD OR COGWAY_BUILD_PYTHON)
    list(APPEND packages python3-dev)
  endif()
  list(JOIN packages " " packages)
  message(FATAL_ERROR
    "Cogway cannot be built without ${what}. On Debian 12, run this and try again:\n"
    "  sudo apt-get update && sudo apt-get install ${packages}\n"
    "For other systems, see docs/installing.md.")
endfunction()
