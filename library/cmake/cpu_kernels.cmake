# The CPU kernels are built once for each instruction set.

# A set with SOURCES has only those microkernels, and leaves the rest to the set that it extends.
# Leaving out FLAGS gives the same kernels on portable code of the same width.
function(weftlt_add_isa library emulated isa)
  cmake_parse_arguments(arg "" "VECTOR_BYTES;DOTS" "FLAGS;SOURCES" ${ARGN})
  set(unit weftlt_${isa})
  if(arg_FLAGS AND emulated)
    set(unit weftlt_${isa}_emulated)
    set(arg_FLAGS -O1 -DWEFTLT_KEEP_LOOPS)
  endif()
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")  # whose checks in unrolled loops take minutes to build
    list(APPEND arg_FLAGS -O1 -DWEFTLT_KEEP_LOOPS)
  endif()

  if(NOT TARGET ${unit})
    if(NOT arg_SOURCES)
      set(arg_SOURCES micro/elements.cpp micro/blocks.cpp micro/direct.cpp micro/unit.cpp epilogue/evaluate.cpp)
    endif()
    list(TRANSFORM arg_SOURCES PREPEND src/cpu/)
    add_library(${unit} OBJECT src/cpu/micro/task_loop.cpp ${arg_SOURCES})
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
  set(byte_dots DOTS WEFTLT_BYTE_DOTS SOURCES micro/elements.cpp micro/blocks.cpp)
  set(bf16_pairs DOTS WEFTLT_BF16_PAIRS SOURCES micro/elements.cpp)
  weftlt_add_isa(${add} scalar VECTOR_BYTES 16)
  if(WEFTLT_SCALAR_ONLY)
    target_compile_definitions(${library} PRIVATE WEFTLT_SCALAR_ONLY)
  elseif(emulated OR CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(avx2 -mavx2 -mfma -mf16c)
    set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    weftlt_add_isa(${add} avx2 VECTOR_BYTES 32 FLAGS ${avx2})
    weftlt_add_isa(${add} avxvnni VECTOR_BYTES 32 FLAGS ${avx2} -mavxvnni ${byte_dots})
    weftlt_add_isa(${add} avx512 VECTOR_BYTES 64 FLAGS ${avx512})
    weftlt_add_isa(${add} avx512vnni VECTOR_BYTES 64 FLAGS ${avx512} -mavx512vnni ${byte_dots})
    weftlt_add_isa(${add} avx512bf16 VECTOR_BYTES 64 FLAGS ${avx512} -mavx512bf16 -mavx512vbmi
                   ${bf16_pairs})
    weftlt_add_isa(${add} amx VECTOR_BYTES 64 FLAGS ${avx512} -mavx512vbmi -mamx-tile -mamx-bf16
                   -mamx-int8 SOURCES micro/amx.cpp)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    # GCC's scheduling before register allocation makes the tiles spill.
    set(neon -DWEFTLT_NEON $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
    weftlt_add_isa(${add} neon VECTOR_BYTES 16 FLAGS ${neon})
    weftlt_add_isa(${add} neondot VECTOR_BYTES 16 FLAGS ${neon} -march=armv8.2-a+dotprod
                   ${byte_dots})
    weftlt_add_isa(${add} neoni8mm VECTOR_BYTES 16 FLAGS ${neon} -march=armv8.2-a+dotprod+i8mm
                   -DWEFTLT_SQUARES ${byte_dots})
    weftlt_add_isa(${add} neonbf16 VECTOR_BYTES 16 FLAGS ${neon} -march=armv8.2-a+dotprod+bf16
                   -DWEFTLT_SQUARES ${bf16_pairs})
  endif()
endfunction()
