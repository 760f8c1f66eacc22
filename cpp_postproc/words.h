// Which regions of a probability map are words, and how far each one reaches.
#pragma once

#include <vector>

#include "map.h"
#include "regions.h"

namespace rpt {

// The regions above `threshold` with at least `min_score`, in raster order.
//
// A network is often unsure of one end of a word. Where it predicts the distance, a word that
// clearly goes on at half the threshold, and meets no other word there, takes that outline.
// Its score and its distance stay those of the sure part.
std::vector<Region> find_words(const Map& probability, const Map* log_distance, int factor,
                               double threshold, double min_score);

}  // namespace rpt
