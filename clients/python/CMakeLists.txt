find_package(Python 3.10 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
if(NOT TARGET Python::Module)
  message(FATAL_ERROR "The Python module needs the headers of ${Python_EXECUTABLE} "
                      "(python3-dev, or python3-devel).")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources are not held to our warnings.
get_directory_property(strict COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE
  native/arrays.cpp native/device.cpp native/files.cpp native/module.cpp native/packer.cpp
  native/quick_matmul.cpp native/quick_rows.cpp native/tensors.cpp native/watch.cpp)
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
target_compile_options(_native PRIVATE ${strict})
target_link_libraries(_native PRIVATE weftlt_pack)
# A static weftLt stays private, so that another copy in the process cannot be mixed with it.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _native DESTINATION weftlt COMPONENT python EXCLUDE_FROM_ALL)

# With the build's python folder on the path, the package works in place.
set(package ${PROJECT_BINARY_DIR}/python/weftlt)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package}/torch)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weftlt weftlt/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weftlt/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(WEFTLT_BUILD_TESTS)
  function(add_pytest name markers)
    string(JOIN : packages ${PROJECT_BINARY_DIR}/python ${ARGN})
    add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider -m ${markers}
      ${CMAKE_CURRENT_SOURCE_DIR}/tests)
    # The cost starts these long tests first, also where ctest has not timed them yet.
    set_tests_properties(${name} PROPERTIES COST 200
      ENVIRONMENT "PYTHONPATH=${packages};WEFTLT_BIN=${PROJECT_BINARY_DIR}/bin")
  endfunction()
  add_pytest(python "not slow and not makers")
  add_pytest(slow.architectures slow)
  # By themselves, since their packages patch transformers. ./dev installs those here.
  cmake_path(SET makers NORMALIZE ${Python_EXECUTABLE}/../../makers)
  add_pytest(slow.makers makers ${makers})
  add_test(NAME slow.pip COMMAND ${PROJECT_SOURCE_DIR}/clients/tests/check_pip.sh ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR})
endif()
