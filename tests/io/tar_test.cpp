#include "io/tar.h"

#include <cstdlib>

#include "io/samples.h"
#include "support/errors.h"

namespace headrace::testing {
namespace {

using TarContents = std::map<std::string, std::string>;

TarContents unpacked(const std::string& file) {
  TarContents contents;
  for (const auto& [name, bytes] : parse_tar(Bytes(file), "a.tar")) contents[name] = bytes.text();
  return contents;
}

std::string packed(const TarContents& contents) {
  const TempDir folder;
  OutputFile file(folder / "a.tar");
  TarWriter tar(file);
  for (const auto& [name, text] : contents)
    tar.add(name, {text.substr(0, text.size() / 2), text.substr(text.size() / 2)});
  tar.finish();
  file.commit();
  return std::string(read_file(folder / "a.tar").text());
}

TarContents sample_contents() {
  return {{"empty", ""},
          {"block", std::string(512, 'b')},
          {std::string(90, 'd') + "/größe " + std::string(60, 'f'), "long"}};
}

// Unpacks our archive with the system's tar, adds a link, and packs it again with `options`.
std::string repacked_by_tar(const std::string& options) {
  const TempDir folder;
  write_file(folder / "ours", packed(sample_contents()));
  const std::string script = cat("cd '", folder.path().string(), "' && mkdir in && tar -xf ours -C in && ",
                                 "ln -s empty in/link && tar ", options, " -cf theirs -C in .");
  EXPECT_EQ(std::system(script.c_str()), 0);
  return std::string(read_file(folder / "theirs").text());
}

TEST(Tar, AgreesWithGnuTar) {
  for (const char* options : {"--format=ustar", "--format=gnu", "--format=pax", "--gzip"}) {
    const std::string file = repacked_by_tar(options);
    EXPECT_TRUE(is_tar(Bytes(file))) << options;
    EXPECT_EQ(unpacked(file), sample_contents()) << options;
  }
}

TEST(Tar, RoundTripsNamesOfAnyLength) {
  TarContents contents;
  // A pax record's length gains a digit near 1000.
  for (const int length : {1, 100, 101, 988, 989, 990, 991}) contents[std::string(length, 'n')] = cat(length);
  EXPECT_EQ(unpacked(packed(contents)), contents);
  EXPECT_EQ(packed(contents), packed(contents));
  EXPECT_EQ(unpacked(packed({})), TarContents());
}

TEST(Tar, GivesViewsOfTheFile) {
  const Bytes file(packed({{"a", "content"}}));
  EXPECT_EQ(parse_tar(file, "a.tar").at("a").data(), file.data() + 512);
}

TEST(Tar, FindsTruncation) {
  const std::string file = packed(sample_contents());
  for (size_t size = 512; size < file.size() - 512; size += 128)
    EXPECT_THAT([&] { unpacked(file.substr(0, size)); },
                fails_with("archive-read", "`a.tar`: it is truncated"));
  const std::string compressed = repacked_by_tar("--gzip");
  EXPECT_THAT([&] { unpacked(compressed.substr(0, compressed.size() - 1)); },
              fails_with("archive-read", "truncated"));
}

TEST(Tar, FindsDamage) {
  const std::string file = packed(sample_contents());
  EXPECT_THAT([&] { unpacked(std::string(file).replace(1024, 1, "x")); },
              fails_with("archive-read", "header at byte 1024"));
  EXPECT_THAT([&] { unpacked(std::string(file).replace(1536, 1, "9")); },
              fails_with("archive-read", "pax record"));
  EXPECT_THAT([] { unpacked("<html>"); }, fails_with("archive-read", "not a tar archive"));
  EXPECT_FALSE(is_tar(Bytes(std::string(1024, '\0'))));
  EXPECT_FALSE(is_tar(Bytes("\x1f\x8b and no more")));
  damage_each_byte(file, "archive-read", unpacked);
  damage_each_byte(repacked_by_tar("--gzip"), "archive-read", unpacked);
}

}  // namespace
}  // namespace headrace::testing
