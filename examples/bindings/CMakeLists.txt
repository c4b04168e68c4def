# eaves sdk install ~/.local
# cmake -B build -DCMAKE_PREFIX_PATH=~/.local && cmake --build build
cmake_minimum_required(VERSION 3.13)
project(triads CXX Fortran)

find_package(eaves 0.1 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS Fortran)

add_executable(triad-cpp triad.cpp)
target_link_libraries(triad-cpp eaves::eaves)

add_executable(triad-static triad.cpp)
target_link_libraries(triad-static -static eaves::static)

add_executable(triad-unmarked triad.cpp)
target_link_libraries(triad-unmarked eaves::disabled pthread)

add_executable(triad-fortran triad.f90)
target_link_libraries(triad-fortran eaves::fortran OpenMP::OpenMP_Fortran)
