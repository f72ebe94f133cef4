#include "io/folder.h"

#include "base/file.h"
#include "support/errors.h"
#include "support/temp_dir.h"

namespace headrace::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

void make_files(const TempDir& folder, std::initializer_list<std::string> names) {
  for (const std::string& name : names) {
    fs::create_directories(fs::path(folder / name).parent_path());
    write_file(folder / name, "");
  }
}

TEST(ListFiles, SortsBytewiseThroughSubfolders) {
  const TempDir folder;
  make_files(folder, {"é", "a/z", "a b", "B", "a0"});
  EXPECT_THAT(list_files(folder / ""),
              ElementsAre(folder / "B", folder / "a b", folder / "a/z", folder / "a0", folder / "é"));
}

TEST(ListFiles, PassesOverHiddenFilesButNotAHiddenRoot) {
  const TempDir folder;
  make_files(folder, {"x.jpg", "._x.jpg", ".DS_Store", ".cache/y.jpg", "__MACOSX/x.jpg"});
  EXPECT_THAT(list_files(folder.path()), ElementsAre(folder / "x.jpg"));
  EXPECT_THAT(list_files(folder / ".cache"), ElementsAre(folder / ".cache/y.jpg"));
}

TEST(ListFiles, FollowsLinksWithoutLooping) {
  const TempDir folder;
  make_files(folder, {"in/real/a", "out/b"});
  fs::create_symlink("real", folder / "in/alias");
  fs::create_symlink("..", folder / "in/real/up");
  fs::create_symlink("../out", folder / "in/more");
  fs::create_symlink("../out/b", folder / "in/file");
  fs::create_symlink("absent", folder / "in/dangling");
  fs::create_symlink("self", folder / "in/self");
  EXPECT_THAT(list_files(folder / "in"),
              ElementsAre(folder / "in/file", folder / "in/more/b", folder / "in/real/a"));
}

TEST(ListFiles, SaysWhyItCannot) {
  const TempDir folder;
  EXPECT_THAT([&] { list_files(folder / "absent"); }, fails_with("file-read", "absent`: No such file"));
}

}  // namespace
}  // namespace headrace::testing
