# scripts/wheel has scikit-build-core build this in place of the project, so that
# a wheel takes the programs of an existing build and leaves its options alone.
cmake_minimum_required(VERSION 3.25)
project(CogwayRepack NONE)

install(SCRIPT ${COGWAY_BUILD}/cmake_install.cmake ALL_COMPONENTS)
install(DIRECTORY ${COGWAY_LICENSES}/ DESTINATION share/doc/cogway COMPONENT Commands)
