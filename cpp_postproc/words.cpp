#include "words.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace rpt {
namespace {

// Any word is a little larger at a lower threshold: by a pixel on each side, and by more if it is
// large, as its edge is then softer.
bool goes_on(const Region& word, const Region& faint) {
    const int extension = std::max(faint.columns() - word.columns(), faint.rows() - word.rows());
    return extension > 2 + std::exp(word.log_distance);
}

void extend(std::vector<Region>& words, const Regions& faint) {
    std::vector<size_t> holders;
    std::vector<int> held(faint.all().size());
    for (const Region& word : words) ++held[holders.emplace_back(faint.around(word))];
    for (size_t i = 0; i < words.size(); ++i) {
        Region whole = faint.all()[holders[i]];
        if (held[holders[i]] > 1 || !goes_on(words[i], whole)) continue;
        whole.score = words[i].score;
        whole.log_distance = words[i].log_distance;
        words[i] = whole;
    }
}

}  // namespace

std::vector<Region> find_words(const Map& probability, const Map* log_distance, int factor,
                               double threshold, double min_score) {
    // In float32, as the map is: a region of 0.7 must pass a minimum of 0.7.
    const float level = static_cast<float>(threshold);
    const float least = static_cast<float>(std::clamp(min_score, 0.0, 2.0));
    std::optional<Regions> faint;
    if (log_distance) faint.emplace(probability, level / 2, nullptr, 1);
    const Regions sure(probability, level, log_distance, factor, faint ? &*faint : nullptr);
    std::vector<Region> words;
    for (const Region& region : sure.all()) {
        if (static_cast<float>(region.score) >= least) words.push_back(region);
    }
    if (faint) extend(words, *faint);
    return words;
}

}  // namespace rpt
