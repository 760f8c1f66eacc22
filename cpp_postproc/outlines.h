// Each word's outline, and the rectangle around it.
#pragma once

#include <vector>

#include "geometry.h"
#include "map.h"
#include "regions.h"

namespace rpt {

struct Outline {
    Polygon points, hull;
    Rectangle rectangle;
};

// Each one has its minimum-area rectangle.
std::vector<Outline> trace_outlines(const Map& probability, const std::vector<Region>& regions);

// A short word's region is nearly round, so its smallest rectangle can point anywhere. Each
// rectangle takes the direction of the long words instead, if that fits almost as well.
void align(std::vector<Outline>& outlines);

// The rectangle rests on the crests of an outline that ripples, which makes small print a pixel
// too high. This one lies on the ripples' mean.
Rectangle mean_rectangle(const Outline& outline);

}  // namespace rpt
