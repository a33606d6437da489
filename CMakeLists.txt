cmake_minimum_required(VERSION 3.18)
project(regard LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "The kernels use the vector extensions of GCC and Clang.")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-O3 -Wall -Wextra -Wno-psabi -fno-exceptions -fno-rtti -ffp-contract=fast
                    -fno-math-errno)

option(REGARD_SANITIZE "Stop at a stray access or undefined behaviour, for `make sanitize`" OFF)
if(REGARD_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # Checks made by calls compile much faster than checks made in line.
  add_compile_options(-O1 -g1 ${sanitizers} --param=asan-instrumentation-with-call-threshold=0)
  add_link_options(${sanitizers})
endif()

add_library(regard_kernels MODULE csrc/library.cpp csrc/edge_sort.cpp)
set_target_properties(regard_kernels PROPERTIES PREFIX "lib" SUFFIX ".so")

# The same sources, compiled once for each instruction set. library.cpp chooses at run time.
function(add_instruction_set name)
  add_library(${name} OBJECT csrc/decode.cpp csrc/edges.cpp csrc/fused.cpp csrc/int8.cpp
                             csrc/kernels.cpp csrc/linear.cpp csrc/peak.cpp csrc/rotary.cpp
                             csrc/scan.cpp csrc/training.cpp)
  target_compile_definitions(${name} PRIVATE REGARD_ISA=${name})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(regard_kernels PRIVATE ${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(baseline)
  add_instruction_set(avx2 -mavx2 -mfma -mf16c)  # Every processor with AVX2 has F16C.
  add_instruction_set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_instruction_set(neon)
else()
  add_instruction_set(baseline)
endif()

install(TARGETS regard_kernels LIBRARY DESTINATION regard)
