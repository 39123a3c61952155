#include <weftlt/safetensors.hpp>

#include "tests/safetensors_file.h"
#include "tests/support.h"

namespace weftlt::test {
namespace {

using file::Safetensors;

void expectRefused(const std::string& contents, const std::string& cause) {
  const TemporaryFile file(contents);
  EXPECT_THAT([&] { Safetensors{file.path()}; },
              testing::ThrowsMessage<std::runtime_error>(
                  testing::AllOf(HasSubstr(file.path()), HasSubstr(cause))));
}

std::string oneTensor(const std::string& fields, std::size_t dataBytes) {
  return safetensorsFile(R"({"w":{)" + fields + "}}", std::string(dataBytes, 'x'));
}

TEST(Safetensors, ReadsAnyKeyOrderAlignmentAndRank) {
  const TemporaryFile file(safetensorsFile(
      R"({"b":{"shape":[1,2],"data_offsets":[1,5],"dtype":"BF16"},"__metadata__":{"format":"pt"},
          "none":{"dtype":"F32","shape":[0,7],"data_offsets":[1,1]},
          "größe":{"dtype":"U8","shape":[],"data_offsets":[0,1]}}   )",
      "abcde"));
  const Safetensors read(file.path());
  EXPECT_EQ(read.tensors().size(), 3);
  EXPECT_EQ(read.metadata().at("format"), "pt");
  EXPECT_EQ(read.at("b").type(), WEFTLT_R_16BF);
  EXPECT_THAT(read.at("b").shape, testing::ElementsAre(1, 2));
  EXPECT_EQ(read.at("b").bytes[0], std::byte{'b'});
  EXPECT_EQ(read.at("größe").bytes.size(), 1);
}

TEST(Safetensors, NamesTheTensorThatIsWrong) {
  expectRefused(oneTensor(R"("dtype":"F32","shape":[1000,1000],"data_offsets":[0,4])", 4),
                R"(tensor "w": F32 [1000, 1000] needs 4000000 bytes)");
  expectRefused(oneTensor(R"("dtype":"F32","shape":[2],"data_offsets":[0,8])", 4),
                "not a range within");
  expectRefused(
      oneTensor(R"("dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0])", 0),
      "overflows");
  expectRefused(oneTensor(R"("dtype":"F32","shape":[-1],"data_offsets":[0,4])", 4),
                "shape is not a list");
  expectRefused(oneTensor(R"("dtype":"F31","shape":[1],"data_offsets":[0,4])", 4),
                R"("F31", is unknown)");
  expectRefused(oneTensor(R"("dtype":"U8","shape":[1],"data_offsets":[1,2])", 2), "follows a gap");
  expectRefused(oneTensor(R"("dtype":"U8","shape":[1],"data_offsets":[0,1])", 3),
                "belong to no tensor");
  expectRefused(safetensorsFile(R"({"w":{},"w":{}})", ""), "appears twice");
}

TEST(Safetensors, RefusesOtherFiles) {
  expectRefused("", "too few");
  expectRefused("version https://git-lfs.github.com/spec/v1", "is not safetensors");
  expectRefused(safetensorsFile("{", ""), "not valid JSON");
  expectRefused(safetensorsFile("[]", ""), "not a JSON object");
  expectRefused(safetensorsFile(std::string(100000, '['), ""), "nested");
  std::string ones;
  for (int i = 0; i < 64; ++i) ones += "1,";
  expectRefused(oneTensor(R"("dtype":"U8","data_offsets":[0,1],"shape":[)" + ones + "1]", 1),
                "more than 64 items");
  EXPECT_THAT([] { Safetensors{"/no/such/file"}; },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("no such file")));
}

}  // namespace
}  // namespace weftlt::test
