#include "driver/evaluate/average_precision.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace headrace {
namespace {

constexpr int kMostOfAClass = 100;  // in one image
constexpr int kRecallLevels = 101;

// Both scales are spelt as NumPy's linspace rounds them, since ties are common.
double overlap_at(int level) { return level * ((0.95 - 0.5) / (kOverlapLevels - 1)) + 0.5; }
double recall_at(int level) { return level * 0.01; }

// With a crowd, it is the share of the detection that lies inside.
double overlap_of(const Box& found, const TrueBox& truth) {
  const auto [left, top, width, height] = truth.box;
  const double across = std::min<double>(found.x1, left + width) - std::max<double>(found.x0, left);
  const double down = std::min<double>(found.y1, top + height) - std::max<double>(found.y0, top);
  if (across <= 0 || down <= 0) return 0;
  const double area = (double{found.x1} - found.x0) * (double{found.y1} - found.y0);
  return across * down / (truth.is_crowd ? area : area + width * height - across * down);
}

struct CurvePoint {
  double recall;
  double precision;
};

// The mean, over the levels of recall, of the best precision at that recall or a higher one.
double interpolated_area(std::span<const CurvePoint> curve) {
  double sum = 0;
  double best = 0;
  auto point = curve.rbegin();
  for (int level = kRecallLevels - 1; level >= 0; --level) {
    for (; point != curve.rend() && point->recall >= recall_at(level); ++point)
      best = std::max(best, point->precision);
    sum += best;
  }
  return sum / kRecallLevels;
}

}  // namespace

JudgedImage judge_image(std::span<const Detection> detections, std::span<const TrueBox> truth) {
  JudgedImage judged;
  for (const TrueBox& object : truth) {
    if (!object.is_crowd) judged.objects.push_back(object.class_index);
  }
  std::vector<std::array<bool, kOverlapLevels>> is_taken(truth.size());
  std::map<int64_t, int> seen;
  std::vector<double> overlaps(truth.size());
  for (const Detection& found : detections) {
    if (++seen[found.class_index] > kMostOfAClass) continue;
    std::ranges::transform(truth, overlaps.begin(), [&](const TrueBox& object) {
      return object.class_index == found.class_index ? overlap_of(found.box, object) : 0;
    });
    JudgedImage::Entry entry = {found.class_index, found.score};
    for (int level = 0; level < kOverlapLevels; ++level) {
      size_t best = truth.size();
      for (size_t index = 0; index < truth.size(); ++index) {
        if (!(overlaps[index] >= overlap_at(level)) || is_taken[index][level]) continue;
        if (truth[index].is_crowd) {
          entry.verdicts[level] = Verdict::excused;
        } else if (best == truth.size() || overlaps[index] >= overlaps[best]) {
          best = index;
        }
      }
      if (best == truth.size()) continue;
      entry.verdicts[level] = Verdict::right;
      is_taken[best][level] = true;
    }
    judged.detections.push_back(entry);
  }
  return judged;
}

PrecisionTable::PrecisionTable(std::span<const JudgedImage> images) {
  std::map<int64_t, Ranking> rankings;
  std::map<int64_t, std::vector<std::pair<const JudgedImage::Entry*, size_t>>> entries;
  for (size_t image = 0; image < images.size(); ++image) {
    for (const int64_t object : images[image].objects) rankings[object].object_images.push_back(image);
    for (const auto& entry : images[image].detections) entries[entry.class_index].emplace_back(&entry, image);
  }
  for (auto& [class_index, ranking] : rankings) {
    // Ties go by image, and then by their place in it.
    std::ranges::sort(entries[class_index], {}, [](const auto& pair) {
      return std::tuple(-pair.first->score, pair.second, pair.first);
    });
    for (const auto& [entry, image] : entries[class_index]) {
      for (int level = 0; level < kOverlapLevels; ++level) {
        if (entry->verdicts[level] != Verdict::wrong)
          ranking.matches[level].push_back({ranking.images.size(), entry->verdicts[level] == Verdict::right});
      }
      ranking.images.push_back(image);
    }
    classes_.push_back(std::move(ranking));
  }
}

std::array<double, kOverlapLevels> PrecisionTable::average_precisions(std::span<const int> weights) const {
  std::array<double, kOverlapLevels> sums{};
  int occurring = 0;
  std::vector<int> up_to;  // by rank: the detections so far
  std::vector<CurvePoint> curve;
  for (const Ranking& ranking : classes_) {
    double objects = 0;
    for (const size_t image : ranking.object_images) objects += weights[image];
    if (objects == 0) continue;
    ++occurring;
    up_to.clear();
    for (int total = 0; const size_t image : ranking.images) up_to.push_back(total += weights[image]);
    for (int level = 0; level < kOverlapLevels; ++level) {
      double right = 0;
      double excused = 0;
      curve.clear();
      for (const Match& match : ranking.matches[level]) {
        const int weight = weights[ranking.images[match.rank]];
        (match.is_right ? right : excused) += weight;
        if (match.is_right && weight > 0)
          curve.push_back({right / objects, right / (up_to[match.rank] - excused)});
      }
      sums[level] += interpolated_area(curve);
    }
  }
  for (double& sum : sums) sum /= std::max(occurring, 1);
  return sums;
}

}  // namespace headrace
