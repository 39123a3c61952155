#include "file/json_limits.h"

#include <algorithm>
#include <set>

#include "file/message.h"

namespace weftlt::file {
namespace {

using nlohmann::json;

class Inspector final : public json::json_sax_t {
 public:
  explicit Inspector(const JsonLimits& limits) : limits_(limits) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool start_object(std::size_t /*size*/) override { return enter(false); }
  bool start_array(std::size_t /*size*/) override { return enter(true); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    require(limits_.handWritten || open_.back().keys.insert(name).second, Quoted{name},
            " appears twice");
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const json::exception& error) override {
    refuse("it is not valid JSON: ", printable(error.what()));
  }

 private:
  struct Container {
    bool isList;
    std::size_t length = 0;
    std::set<std::string> keys = {};
  };

  bool count() {
    if (open_.empty() || !open_.back().isList) return true;
    require(++open_.back().length <= limits_.listLength, "it has a list of more than ",
            limits_.listLength, " items");
    return true;
  }

  bool enter(bool isList) {
    count();
    require(open_.size() < limits_.depth, "it is nested more than ", limits_.depth, " deep");
    open_.push_back({isList});
    return true;
  }

  bool leave() {
    open_.pop_back();
    return true;
  }

  JsonLimits limits_;
  std::vector<Container> open_;
};

}  // namespace

json parseObject(std::string_view text, const JsonLimits& limits) {
  Inspector inspector(limits);
  json::sax_parse(text, &inspector, json::input_format_t::json, true, limits.handWritten);
  json object = json::parse(text, nullptr, true, limits.handWritten);
  require(object.is_object(), "it is not a JSON object");
  return object;
}

std::vector<std::uint64_t> wholeNumbers(const json& object, const char* key) {
  require(object.contains(key) && object[key].is_array() &&
              std::all_of(object[key].begin(), object[key].end(),
                          [](const json& value) { return value.is_number_unsigned(); }),
          "its ", key, " is not a list of whole numbers");
  return object[key];
}

}  // namespace weftlt::file
