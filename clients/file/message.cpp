#include "file/message.h"

#include <iomanip>
#include <nlohmann/json.hpp>

namespace weftlt::file {

std::string printable(std::string_view text, std::size_t mostBytes) {
  using nlohmann::json;
  std::string cut(text.substr(0, mostBytes));
  if (text.size() > mostBytes)
    cut.replace(mostBytes / 2, mostBytes, "...").append(text.substr(text.size() - mostBytes / 2));
  const std::string valid =
      json::parse(json(cut).dump(-1, ' ', false, json::error_handler_t::replace));

  std::ostringstream shown;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const auto byteAt = [&](std::size_t at) {
      return unsigned{static_cast<std::uint8_t>(valid[at])};
    };
    const bool highControl = byteAt(i) == 0xC2 && byteAt(i + 1) < 0xA0;
    if (highControl || byteAt(i) < ' ' || byteAt(i) == 0x7F) {
      shown << "\\u" << std::hex << std::setw(4) << std::setfill('0') << byteAt(i += highControl);
    } else {
      shown << valid[i];
    }
  }
  return shown.str();
}

void print(std::ostream& stream, Quoted quoted) { stream << quote(quoted.name); }

void print(std::ostream& stream, const std::vector<std::uint64_t>& shape) {
  stream << '[';
  for (const std::uint64_t& extent : shape)
    stream << (&extent == shape.data() ? "" : ", ") << extent;
  stream << ']';
}

void refuseWith(std::string_view message) {
  throw Error(WEFTLT_STATUS_INVALID_VALUE, printable(message, 1500));
}

}  // namespace weftlt::file
