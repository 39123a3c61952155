# The CPU kernels are built once for each instruction set.

# A set with DEFINITIONS extends another, and has multiply loops only.
# Leaving out FLAGS gives the same kernels on portable code of the same width.
function(weftlt_add_isa library emulated isa)
  cmake_parse_arguments(arg "" VECTOR_BYTES "FLAGS;DEFINITIONS" ${ARGN})
  if(arg_FLAGS AND NOT emulated AND NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    return()
  endif()
  set(unit weftlt_${isa})
  if(arg_FLAGS AND emulated)
    set(unit weftlt_${isa}_emulated)
    set(arg_FLAGS -O1)
  endif()

  if(NOT TARGET ${unit})
    add_library(${unit} OBJECT src/cpu/kernels/multiply.cpp)
    if(NOT arg_DEFINITIONS)
      target_sources(${unit} PRIVATE src/cpu/kernels/evaluate.cpp src/cpu/kernels/unit.cpp)
    endif()
    target_link_libraries(${unit} PRIVATE weftlt_options)
    target_compile_definitions(${unit} PRIVATE
      WEFTLT_ISA=${isa} WEFTLT_VECTOR_BYTES=${arg_VECTOR_BYTES} ${arg_DEFINITIONS})
    # Optimised in every build type: see the note on inlining in unit.cpp.
    # The auto-vectoriser would only pack the loops' counters, and stall on reading them back.
    target_compile_options(${unit} PRIVATE -O2 -fno-tree-vectorize -fno-math-errno ${arg_FLAGS})
  endif()
  weftlt_add_parts(${library} ${unit})
endfunction()

function(weftlt_add_cpu_kernels library emulated)
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  weftlt_add_isa(${library} ${emulated} scalar VECTOR_BYTES 16)
  weftlt_add_isa(${library} ${emulated} avx2 VECTOR_BYTES 32 FLAGS ${avx2})
  weftlt_add_isa(${library} ${emulated} avx512 VECTOR_BYTES 64 FLAGS ${avx512})
  weftlt_add_isa(${library} ${emulated} avx512vnni VECTOR_BYTES 64 FLAGS ${avx512} -mavx512vnni
                 DEFINITIONS WEFTLT_BYTE_DOTS)
  weftlt_add_isa(${library} ${emulated} avx512bf16 VECTOR_BYTES 64
                 FLAGS ${avx512} -mavx512bf16 -mavx512vbmi DEFINITIONS WEFTLT_BF16_PAIRS)
endfunction()
