#include "base/file.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/errors.h"
#include "support/temp_dir.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;
using testing::TempDir;

int64_t entries_in(const TempDir& folder) { return std::distance(fs::directory_iterator(folder.path()), {}); }

// Makes writes fail as they would on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  void (*handler_)(int);
};

TEST(ReadFile, BytesOutliveTheirEviction) {
  const TempDir folder;
  const std::string text(20000, 'x');
  write_file(folder / "file", text);
  for (const Bytes& bytes : {read_file(folder / "file"), Bytes(text)}) {
    bytes.slice(5000, 10000).evict();
    EXPECT_EQ(bytes.text(), text);
  }
}

TEST(ReadFile, ReadsAnEmptyFile) {
  const TempDir folder;
  write_file(folder / "empty", "");
  EXPECT_EQ(read_file(folder / "empty").size(), 0);
}

TEST(ReadFile, SaysWhyItCannot) {
  const TempDir folder;
  EXPECT_THAT([&] { read_file(folder / "absent"); }, fails_with("file-read", "absent`: No such file"));
  EXPECT_THAT([&] { read_file(folder.path()); }, fails_with("file-read", "Is a directory"));
}

TEST(OutputFile, ReplacesAFileOnlyOnCommit) {
  const TempDir folder;
  write_file(folder / "out", "old");
  const Bytes mapped = read_file(folder / "out");
  OutputFile file(folder / "out");
  file.write("new");
  EXPECT_EQ(file.size(), 3);
  EXPECT_EQ(read_file(folder / "out").text(), "old");
  file.commit();
  EXPECT_EQ(read_file(folder / "out").text(), "new");
  EXPECT_EQ(mapped.text(), "old");
  EXPECT_EQ(entries_in(folder), 1);
}

TEST(OutputFile, LeavesTheEarlierFileWholeWhenAWriteFails) {
  const TempDir folder;
  write_file(folder / "out", "old");
  const auto write_too_much = [&] {
    const FileSizeLimit limit(100);
    write_file(folder / "out", std::string(1000, 'x'));
  };
  EXPECT_THAT(write_too_much, fails_with("file-write", "out`: File too large"));
  EXPECT_EQ(read_file(folder / "out").text(), "old");
  EXPECT_EQ(entries_in(folder), 1);
}

TEST(OutputFile, KeepsLinksAndPermissions) {
  const TempDir folder;
  write_file(folder / "real", "old");
  fs::permissions(folder / "real", fs::perms::owner_all);
  fs::create_symlink("real", folder / "link");
  write_file(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "real").text(), "new");
  EXPECT_EQ(fs::status(folder / "real").permissions(), fs::perms::owner_all);
}

TEST(OutputFile, WritesThroughAPipe) {
  const TempDir folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  check_writable(folder / "pipe");
  const std::string content(200000, 'x');
  const std::jthread writer([&] { write_file(folder / "pipe", content); });
  EXPECT_TRUE(read_file(folder / "pipe").text() == content);
}

TEST(CheckWritable, FindsABadPathAndLeavesNoTrace) {
  const TempDir folder;
  check_writable(folder / "out");
  EXPECT_EQ(entries_in(folder), 0);
  EXPECT_THAT([&] { check_writable(folder / "absent/out"); }, fails_with("file-write", "create its folder"));
  EXPECT_THAT([&] { check_writable(folder.path()); }, fails_with("file-write", "Is a directory"));
  EXPECT_THAT([&] { check_writable(folder / std::string(300, 'x')); }, fails_with("file-write", "too long"));
  EXPECT_THAT([] { check_writable(""); }, fails_with("file-write", "cannot write ``"));
}

TEST(OutputFile, WritesThroughALinkToAFileThatIsStillToCome) {
  const TempDir folder;
  fs::create_symlink("real", folder / "link");
  write_file(folder / "link", "content");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "real").text(), "content");
}

TEST(OutputFile, TakesNoPartOfAPathForTheWhole) {
  const TempDir folder;
  const std::string path = folder / "a" + '\0' + "b";
  EXPECT_THAT([&] { write_file(path, ""); }, fails_with("file-write", "Invalid argument"));
  write_file(folder / "a", "");
  EXPECT_THAT([&] { read_file(path); }, fails_with("file-read", "Invalid argument"));
}

TEST(OutputFile, FindsAtOnceThatAStickyFolderKeepsAnotherUsersFile) {
  constexpr uid_t kNobody = 65534;
  const TempDir folder;
  fs::permissions(folder.path(), fs::perms::all | fs::perms::sticky_bit);
  write_file(folder / "theirs", "");
  if (::geteuid() != 0 || ::seteuid(kNobody) != 0) GTEST_SKIP() << "only root can be two users";
  EXPECT_THAT([&] { check_writable(folder / "theirs"); }, fails_with("file-write", "not permitted"));
  EXPECT_NO_THROW(check_writable(folder / "ours"));
  ASSERT_EQ(::seteuid(0), 0);
}

}  // namespace
}  // namespace headrace
