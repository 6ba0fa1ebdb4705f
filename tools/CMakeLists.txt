add_subdirectory(cogway-trainer)
