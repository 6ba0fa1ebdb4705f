add_subdirectory(Train)
add_subdirectory(Exec)
