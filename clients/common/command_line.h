#pragma once

#include <boost/program_options.hpp>
#include <string>
#include <vector>

#include "common/require.h"

namespace weftlt::client {

/// Takes no abbreviations, so that a new flag can never make an old command line ambiguous.
inline boost::program_options::command_line_parser parserOf(const std::vector<std::string>& words) {
  namespace po = boost::program_options;
  // Boost fills these into its error messages, without end if what it fills in has one too.
  for (const char* placeholder :
       {"%canonical_option%", "%option%", "%original_token%", "%prefix%", "%value%"}) {
    for (const std::string& word : words)
      require(word.find(placeholder) == std::string::npos, "an argument cannot contain {}",
              placeholder);
  }
  po::command_line_parser parser(words);
  parser.style(po::command_line_style::default_style & ~po::command_line_style::allow_guessing);
  return parser;
}

}  // namespace weftlt::client
