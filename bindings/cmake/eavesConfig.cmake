# find_package(eaves) gives these targets:
#
#   eaves::eaves     eaves.h and the marker library
#   eaves::static    the same for a statically linked program, so that eaves sees its threads start
#   eaves::disabled  eaves.h with every marker compiled away
#   eaves::fortran   the module "eaves", if the project has enabled Fortran

get_filename_component(_eaves_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET eaves::eaves)
  add_library(eaves::eaves STATIC IMPORTED)
  set_target_properties(eaves::eaves PROPERTIES
    IMPORTED_LOCATION "${_eaves_prefix}/lib/libeaves.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_eaves_prefix}/include"
    INTERFACE_LINK_LIBRARIES pthread)

  add_library(eaves::static INTERFACE IMPORTED)
  set_target_properties(eaves::static PROPERTIES
    INTERFACE_LINK_LIBRARIES "-Wl,--wrap=pthread_create,-u,__wrap_pthread_create;eaves::eaves")

  add_library(eaves::disabled INTERFACE IMPORTED)
  set_target_properties(eaves::disabled PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_eaves_prefix}/include"
    INTERFACE_COMPILE_DEFINITIONS EAVES_DISABLE)
endif()

# Each compiler has module files of its own, so the project's compiler builds this one.
if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET eaves::fortran)
  set(_eaves_modules "${CMAKE_CURRENT_BINARY_DIR}/eaves-modules")
  add_library(eaves_fortran STATIC EXCLUDE_FROM_ALL "${_eaves_prefix}/include/eaves.f90")
  set_target_properties(eaves_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${_eaves_modules}"
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(eaves_fortran INTERFACE "${_eaves_modules}")
  target_link_libraries(eaves_fortran PUBLIC eaves::eaves)
  add_library(eaves::fortran ALIAS eaves_fortran)
  unset(_eaves_modules)
endif()

unset(_eaves_prefix)
