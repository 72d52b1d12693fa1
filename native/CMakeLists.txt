cmake_minimum_required(VERSION 3.16)
project(tilewright LANGUAGES CXX)

add_library(tilewright SHARED src/addon.cc src/compile_pool.cc src/confinement.cc src/imports.cc src/library.cc src/rtc.cc
                              src/cpu/processor.cc src/cpu/team.cc
                              src/cuda/compiler.cc src/cuda/driver.cc src/hip/compiler.cc src/hip/driver.cc ${CMAKE_JS_SRC})
set_target_properties(tilewright PROPERTIES PREFIX "" SUFFIX ".node" CXX_VISIBILITY_PRESET hidden)
target_compile_features(tilewright PRIVATE cxx_std_20)
# Only CI turns this on, so that a newer compiler's warning never fails the build that users get.
option(WARNINGS_AS_ERRORS "Fail at a warning" OFF)
target_compile_options(tilewright PRIVATE -Wall -Wextra $<$<BOOL:${WARNINGS_AS_ERRORS}>:-Werror>)
# With the second definition, any C++ exception reaches JavaScript as an Error. With the last, one that cannot,
# because its worker thread is being terminated, does not abort the process.
target_compile_definitions(tilewright PRIVATE NAPI_VERSION=8 NODE_ADDON_API_CPP_EXCEPTIONS_ALL NAPI_CPP_EXCEPTIONS
                                              NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
target_include_directories(tilewright PRIVATE src)
target_include_directories(tilewright SYSTEM PRIVATE ${CMAKE_JS_INC})
# Node unloads an addon with the last worker thread that used it, but our threads and the vendors' libraries still call it.
target_link_options(tilewright PRIVATE LINKER:-z,nodelete)
target_link_libraries(tilewright PRIVATE ${CMAKE_JS_LIB} ${CMAKE_DL_LIBS} pthread)
