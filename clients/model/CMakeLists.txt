# The table of models, which the packer and the Python module both read.
add_library(weftlt_model STATIC architecture.cpp)
set_target_properties(weftlt_model PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(weftlt_model PUBLIC ..)
