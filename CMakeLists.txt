cmake_minimum_required(VERSION 3.18)
project(maskwright LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS kernel/*.cpp)
nanobind_add_module(_kernel NOMINSIZE ${sources})
target_include_directories(_kernel PRIVATE kernel)
target_link_libraries(_kernel PRIVATE Threads::Threads)
if(NOT MSVC)
  target_compile_options(_kernel PRIVATE -Wall -Wextra)
endif()
install(TARGETS _kernel LIBRARY DESTINATION maskwright)
