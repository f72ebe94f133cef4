#include "program/program_file.h"

#include "base/file.h"
#include "program/checksum.h"
#include "program/encoding.h"
#include "program/sample.h"
#include "support/errors.h"
#include "support/temp_dir.h"

namespace headrace::testing {
namespace {

std::string file_of(const Program& program) {
  std::string file;
  write_program(program, [&](std::string_view piece) { file += piece; });
  return file;
}

auto parsing(const std::string& file) {
  return [file] { parse_program(Bytes(file), "net.hrp"); };
}

TEST(Checksum, IsZlibsCrcAndContinues) {
  const std::string_view text = "The quick brown fox jumps over the lazy dog";
  EXPECT_EQ(checksum("123456789"), 0xcbf43926U);
  for (size_t cut = 0; cut <= text.size(); ++cut) {
    EXPECT_EQ(checksum(text.substr(cut), checksum(text.substr(0, cut))), 0x414fa339U);
  }
}

TEST(ProgramFile, GivesBackTheSameProgramAndBytes) {
  const std::string file = file_of(sample_program());
  const Program read = parse_program(Bytes(file), "net.hrp");
  EXPECT_TRUE(read == sample_program());
  EXPECT_EQ(file_of(read), file);
}

TEST(ProgramFile, LeavesConstantsAlignedInTheMappedFile) {
  const TempDir folder;
  save_program(sample_program(), folder / "net.hrp");
  const Bytes file = read_file(folder / "net.hrp");
  const Program program = parse_program(file, "net.hrp");
  EXPECT_TRUE(is_program_file(file));
  EXPECT_EQ(program.constants[1].bytes().data(), file.data() + file.size() - 64);
  EXPECT_EQ(file.size() % kTensorAlignment, 0);
}

TEST(ProgramFile, HalvesWeightsThatFitInFourBitsAndMapsTheRest) {
  std::vector<int8_t> weights(1023);
  for (size_t at = 0; at < weights.size(); ++at) weights[at] = static_cast<int8_t>(at * 7 % 16 - 8);
  const size_t plain_size = file_of(sample_program()).size();
  for (const auto& [last, stored] : {std::pair<int8_t, size_t>(7, 512), {8, 1024}}) {
    weights.back() = last;
    Program program = sample_program();
    program.constants.push_back(Tensor::of(weights));
    const Bytes file(file_of(program));
    const Program read = parse_program(file, "net.hrp");
    EXPECT_TRUE(read == program);
    EXPECT_THAT(file.size() - plain_size, ::testing::AnyOf(stored, stored + kTensorAlignment));
    EXPECT_EQ(read.constants.back().bytes().data() == file.data() + file.size() - stored, last == 8);
  }
}

TEST(ProgramFile, RefusesEveryTruncation) {
  const std::string file = file_of(sample_program());
  for (size_t size = 0; size < file.size(); ++size) {
    const std::string reason =
        size < 32 ? "its header is missing" : cat("it has ", size, " of its ", file.size(), " bytes");
    EXPECT_THAT(parsing(file.substr(0, size)),
                fails_with("program-damaged", "`net.hrp` is damaged: " + reason));
  }
}

TEST(ProgramFile, RefusesBytesAfterItsEnd) {
  const std::string file = file_of(sample_program());
  EXPECT_THAT(parsing(file + "x"), fails_with("program-damaged", cat("should end after ", file.size())));
}

TEST(ProgramFile, RefusesEveryFlippedBit) {
  const std::string file = file_of(sample_program());
  for (size_t bit = 0; bit < 8 * file.size(); ++bit) {
    std::string damaged = file;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
    if (bit < 8 * 32) {
      EXPECT_THROW(parsing(damaged)(), Error) << bit;  // which one depends on the header's field
    } else {
      EXPECT_THAT(parsing(damaged), fails_with("program-damaged", "its checksum does not match"));
    }
  }
}

TEST(ProgramFile, SaysThatANewerVersionNeedsANewerHeadrace) {
  std::string file = file_of(sample_program());
  file[8] = kProgramVersion + 1;
  EXPECT_THAT(parsing(file),
              fails_with("format-version", cat("is a program of version ", kProgramVersion + 1)));
}

TEST(ProgramFile, IsValidatedAsItIsRead) {
  Program program = sample_program();
  program.constants.pop_back();
  EXPECT_THAT(parsing(file_of(program)), fails_with("program-invalid", "there is no constant 1"));
}

template <class To, class From>
To decoded_as(const From& value) {
  Encoder encoder;
  encoder.put(value);
  To result{};
  Decoder decoder(encoder.description(), {});
  decoder.get(result);
  decoder.finish();
  return result;
}

struct OlderSoftmax {
  static constexpr std::string_view kName = "softmax";
  bool logarithm = true;
  HEADRACE_FIELDS(logarithm)
};

TEST(Encoding, KeepsIntegersOfAnySize) {
  const std::vector<int64_t> values = {0, -1, 63, 64, -65, INT64_MAX, INT64_MIN};
  EXPECT_EQ(decoded_as<std::vector<int64_t>>(values), values);
}

TEST(Encoding, GivesFieldsThatAnOlderFileLacksTheirDefaults) {
  EXPECT_TRUE(decoded_as<Op>(OneOf<OlderSoftmax>()) == Op(Softmax{true, 1}));
}

TEST(Encoding, RefusesWhatItCouldNotHaveWritten) {
  const auto invalid = [](const std::string& reason) { return fails_with("program-invalid", reason); };
  EXPECT_THAT([] { decoded_as<OlderSoftmax>(Softmax{}); }, invalid("the number 2 is out of range"));
  EXPECT_THAT([] { decoded_as<OneOf<OlderSoftmax>>(Op{Where{}}); }, invalid("the unknown op `where`"));
  EXPECT_THAT([] { decoded_as<Device>(2); }, invalid("the number 2 is out of range"));
  EXPECT_THAT([] { decoded_as<std::string>(1000); }, invalid("the number 1000 is out of range"));
  EXPECT_THAT([] { decoded_as<double>(1.0F); }, invalid("its description ends early"));
  EXPECT_THAT([] { decoded_as<float>(1.0); }, invalid("its description goes on after its end"));
  EXPECT_THAT([] { decoded_as<Tensor>(Tensor::scalar(1.0F)); }, invalid("a constant lies outside the file"));
}

TEST(Encoding, RefusesAConstantTooLargeToCount) {
  Encoder encoder;
  encoder.put(DType::int8);
  encoder.put(Shape{kMaxElements, 2});
  encoder.put(false);
  encoder.put(0);
  Decoder decoder(encoder.description(), {});
  Tensor tensor;
  EXPECT_THAT([&] { decoder.get(tensor); }, fails_with("program-invalid", "is too large"));
}

TEST(Encoding, RefusesConstantsThatShareTheirBytes) {
  Encoder encoder;
  encoder.put(Tensor::of<int8_t>({1, 2}));
  const std::string twice = encoder.description() + encoder.description();
  Decoder decoder(twice, encoder.tensors()[0].bytes());
  Tensor tensor;
  decoder.get(tensor);
  EXPECT_THAT([&] { decoder.get(tensor); }, fails_with("program-invalid", "its constants overlap"));
}

}  // namespace
}  // namespace headrace::testing
