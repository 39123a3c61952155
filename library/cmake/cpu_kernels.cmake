# The CPU kernels are built once for each instruction set.

# A set with DOTS extends another by that kind of dot product, and has multiply loops only.
# Leaving out FLAGS gives the same kernels on portable code of the same width.
function(weftlt_add_isa library emulated isa)
  cmake_parse_arguments(arg "" "VECTOR_BYTES;DOTS" FLAGS ${ARGN})
  set(unit weftlt_${isa})
  if(arg_FLAGS AND emulated)
    set(unit weftlt_${isa}_emulated)
    set(arg_FLAGS -O1 -DWEFTLT_KEEP_LOOPS)
  endif()
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")  # whose checks in unrolled loops take minutes to build
    list(APPEND arg_FLAGS -O1 -DWEFTLT_KEEP_LOOPS)
  endif()

  if(NOT TARGET ${unit})
    add_library(${unit} OBJECT src/cpu/micro/elements.cpp src/cpu/micro/task_loop.cpp)
    if(NOT arg_DOTS STREQUAL WEFTLT_BF16_PAIRS)
      target_sources(${unit} PRIVATE src/cpu/micro/blocks.cpp)
    endif()
    if(NOT arg_DOTS)
      target_sources(${unit} PRIVATE src/cpu/epilogue/evaluate.cpp src/cpu/micro/unit.cpp)
    endif()
    target_link_libraries(${unit} PRIVATE weftlt_options)
    target_compile_definitions(${unit} PRIVATE
      WEFTLT_ISA=${isa} WEFTLT_VECTOR_BYTES=${arg_VECTOR_BYTES} ${arg_DOTS})
    # Optimised in every build type that has wide code: see the note on inlining in unit.cpp.
    if(NOT WEFTLT_SCALAR_ONLY)
      target_compile_options(${unit} PRIVATE -O2)
    endif()
    # The auto-vectoriser would only pack the loops' counters, and stall on reading them back.
    target_compile_options(${unit} PRIVATE -fno-tree-vectorize -fno-math-errno ${arg_FLAGS})
  endif()
  weftlt_add_parts(${library} ${unit})
endfunction()

function(weftlt_add_cpu_kernels library emulated)
  set(add ${library} ${emulated})
  weftlt_add_isa(${add} scalar VECTOR_BYTES 16)
  if(WEFTLT_SCALAR_ONLY)
    target_compile_definitions(${library} PRIVATE WEFTLT_SCALAR_ONLY)
  elseif(emulated OR CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(avx2 -mavx2 -mfma -mf16c)
    set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    weftlt_add_isa(${add} avx2 VECTOR_BYTES 32 FLAGS ${avx2})
    weftlt_add_isa(${add} avx512 VECTOR_BYTES 64 FLAGS ${avx512})
    weftlt_add_isa(${add} avx512vnni VECTOR_BYTES 64 FLAGS ${avx512} -mavx512vnni
                   DOTS WEFTLT_BYTE_DOTS)
    weftlt_add_isa(${add} avx512bf16 VECTOR_BYTES 64 FLAGS ${avx512} -mavx512bf16 -mavx512vbmi
                   DOTS WEFTLT_BF16_PAIRS)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    # GCC's scheduling before register allocation makes the tiles spill.
    set(neon -DWEFTLT_NEON $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
    weftlt_add_isa(${add} neon VECTOR_BYTES 16 FLAGS ${neon})
    weftlt_add_isa(${add} neondot VECTOR_BYTES 16 FLAGS ${neon} -march=armv8.2-a+dotprod
                   DOTS WEFTLT_BYTE_DOTS)
    weftlt_add_isa(${add} neonbf16 VECTOR_BYTES 16 FLAGS ${neon} -march=armv8.2-a+dotprod+bf16
                   DOTS WEFTLT_BF16_PAIRS)
  endif()
endfunction()
