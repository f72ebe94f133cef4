#include "llm/byte_pairs.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>

namespace headrace {

BytePairs::BytePairs(const StoredTokenizer& stored) : bytes_(stored.bytes) {
  read_spellings(stored);
  read_merges(stored.merges);
  byte_tokens_.fill(kNone);
  if (stored.prefers_whole_words) whole_words_.reserve(size());
  // Backwards, so that an added token never stands in for an earlier one of the same bytes.
  for (auto token = static_cast<int32_t>(size() - 1); token >= 0; --token) {
    if (special_[token]) continue;
    if (spellings_[token].size() == 1) byte_tokens_[static_cast<uint8_t>(spellings_[token][0])] = token;
    if (stored.prefers_whole_words) whole_words_[spellings_[token]] = token;
  }
}

void BytePairs::read_spellings(const StoredTokenizer& stored) {
  std::string_view rest = bytes_;
  spellings_.reserve(stored.lengths.size());
  for (const int32_t length : stored.lengths) {
    if (length < 0 || length > std::ssize(rest))
      throw damaged_tokenizer(cat("a token of ", length, " bytes"));
    spellings_.push_back(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  if (!rest.empty()) throw damaged_tokenizer("bytes that belong to no token");
  special_.resize(size());
  for (const AddedToken& added : stored.added) {
    if (!has(added.token) || added.text.empty()) throw damaged_tokenizer("an impossible added token");
    if (added.is_special) special_[added.token] = true;
  }
}

void BytePairs::read_merges(const std::vector<int32_t>& numbers) {
  if (numbers.size() % 3 != 0) throw damaged_tokenizer("a part of a merge");
  first_merge_.resize(size() + 1);
  for (size_t at = 0; at < numbers.size(); at += 3) {
    if (!has(numbers[at]) || !has(numbers[at + 1])) throw damaged_tokenizer("a merge of unknown tokens");
    ++first_merge_[numbers[at]];
  }
  std::partial_sum(first_merge_.begin(), first_merge_.end(), first_merge_.begin());
  merges_.resize(numbers.size() / 3);
  Token result = 0;
  for (size_t at = 0; at < numbers.size(); at += 3) {
    result += numbers[at + 2];
    const std::string_view left = spellings_[numbers[at]];
    const std::string_view made = bytes(result);
    if (made.empty() || !made.starts_with(left) || made.substr(left.size()) != spellings_[numbers[at + 1]])
      throw damaged_tokenizer("a merge that changes the text");
    merges_[--first_merge_[numbers[at]]] = {numbers[at + 1], static_cast<int32_t>(result),
                                            static_cast<int32_t>(at / 3)};
  }
  // Of a merge that is listed twice, the later counts.
  for (Token left = 0; left < size(); ++left) {
    std::sort(merges_.data() + first_merge_[left], merges_.data() + first_merge_[left + 1],
              [](const Merge& a, const Merge& b) {
                return a.right != b.right ? a.right < b.right : a.rank > b.rank;
              });
  }
}

const BytePairs::Merge* BytePairs::find_merge(int32_t left, int32_t right) const {
  const Merge* end = merges_.data() + first_merge_[left + 1];
  const Merge* found = std::partition_point(merges_.data() + first_merge_[left], end,
                                            [&](const Merge& merge) { return merge.right < right; });
  return found != end && found->right == right && !special_[found->result] ? found : nullptr;
}

void BytePairs::encode(std::string_view word, std::vector<Token>& tokens) const {
  if (const auto whole = whole_words_.find(word); whole != whole_words_.end()) {
    tokens.push_back(whole->second);
    return;
  }
  // A linked list, and a queue of the merges in it, so that a word of n bytes takes n log n steps.
  struct Link {
    int32_t token;
    int64_t before;
    int64_t after;
  };
  std::vector<Link> links;
  links.reserve(word.size());
  for (const char byte : word) {
    if (const int32_t token = byte_tokens_[static_cast<uint8_t>(byte)]; token != kNone)
      links.push_back({token, std::ssize(links) - 1, std::ssize(links) + 1});
  }
  const int64_t end = std::ssize(links);
  const auto merge_at = [&](int64_t at) {
    const bool has_pair = at >= 0 && links[at].token != kNone && links[at].after != end;
    return has_pair ? find_merge(links[at].token, links[links[at].after].token) : nullptr;
  };
  using RankAndPlace = std::pair<int32_t, int64_t>;
  std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> queue;
  const auto offer = [&](int64_t at) {
    if (const Merge* merge = merge_at(at)) queue.emplace(merge->rank, at);
  };

  for (int64_t at = 0; at < end; ++at) offer(at);
  while (!queue.empty()) {
    const auto [rank, at] = queue.top();
    queue.pop();
    const Merge* merge = merge_at(at);
    if (merge == nullptr || merge->rank != rank) continue;  // another merge has taken one of its tokens
    Link& link = links[at];
    links[link.after].token = kNone;
    link = {merge->result, link.before, links[link.after].after};
    if (link.after != end) links[link.after].before = at;
    offer(link.before);
    offer(at);
  }
  for (int64_t at = 0; at != end; at = links[at].after) tokens.push_back(links[at].token);
}

}  // namespace headrace
