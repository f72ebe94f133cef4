#include "program/program_file.h"

#include <array>
#include <cstring>

#include "base/file.h"
#include "program/checksum.h"
#include "program/encoding.h"
#include "program/validate.h"

namespace headrace {
namespace {

// As in PNG, the high byte and the line endings show up a transfer in text mode.
constexpr std::string_view kProgramMagic = "\x89HRP\r\n\x1a\n";

struct ProgramHeader {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t checksum;  // of everything after the header
  uint64_t description_size;
  uint64_t file_size;
};
static_assert(sizeof(ProgramHeader) == 32);

void write_after_header(const Encoder& encoder, FunctionRef<void(std::string_view)> write) {
  static constexpr std::array<char, kTensorAlignment> kZeros{};
  auto position = static_cast<int64_t>(sizeof(ProgramHeader));
  const auto write_padded = [&](std::string_view bytes) {
    const int64_t end = position + std::ssize(bytes);
    position = round_up(end, kTensorAlignment);
    write(bytes);
    write({kZeros.data(), static_cast<size_t>(position - end)});
  };
  write_padded(encoder.description());
  for (const Tensor& tensor : encoder.tensors()) write_padded(tensor.bytes().text());
}

}  // namespace

bool is_program_file(const Bytes& file) { return file.text().starts_with(kProgramMagic); }

Program parse_program(const Bytes& file, const std::string& name) {
  const auto damaged = [&](const std::string& reason) {
    return Error("program-damaged", cat(ticked(name), " is damaged: ", reason), "copy or compile it again");
  };
  ProgramHeader header{};
  if (!is_program_file(file) || file.size() < sizeof header) throw damaged("its header is missing");
  std::memcpy(&header, file.data(), sizeof header);
  if (header.version > kProgramVersion) {
    throw Error("format-version",
                cat(ticked(name), " is a program of version ", header.version,
                    ", and this headrace reads up to ", kProgramVersion),
                "upgrade headrace");
  }
  if (header.file_size < file.size())
    throw damaged(cat("it has ", file.size(), " bytes, and should end after ", header.file_size));
  if (header.file_size > file.size())
    throw damaged(cat("it has ", file.size(), " of its ", header.file_size, " bytes"));
  if (header.version == 0 || header.checksum != checksum(file.text().substr(sizeof header))) {
    throw damaged("its checksum does not match");
  }
  const auto description_end =
      static_cast<int64_t>(sizeof header + std::min(header.description_size, header.file_size));
  const int64_t tensors_start = round_up(description_end, kTensorAlignment);
  if (tensors_start > file.size()) throw damaged("its description is longer than the file");

  Program program;
  Decoder decoder(file.text().substr(sizeof header, header.description_size),
                  file.slice(tensors_start, file.size() - tensors_start));
  decoder.get(program);
  decoder.finish();
  validate(program);
  return program;
}

void write_program(const Program& program, FunctionRef<void(std::string_view)> write) {
  Encoder encoder;
  encoder.put(program);
  ProgramHeader header = {{}, kProgramVersion, 0, encoder.description().size(), sizeof header};
  kProgramMagic.copy(header.magic.data(), header.magic.size());
  write_after_header(encoder, [&](std::string_view bytes) {
    header.checksum = checksum(bytes, header.checksum);
    header.file_size += bytes.size();
  });
  write({reinterpret_cast<const char*>(&header), sizeof header});
  write_after_header(encoder, write);
}

void save_program(const Program& program, const std::string& path) {
  OutputFile file(path);
  write_program(program, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

}  // namespace headrace
