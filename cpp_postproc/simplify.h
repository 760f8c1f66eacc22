// Fewer points for the same shape.
#pragma once

#include "geometry.h"

namespace rpt {

// A subset of the points, from whose edges no other point is further than `tolerance`.
// The result can cross itself, and can have as few as two points.
void simplify(const Polygon& polygon, double tolerance, Polygon& out);

// Moves all edges by one amount, so that the area becomes about `target`. The chords of
// `simplify` cut inside every convex bend, and this gives back what they took.
void restore_area(const Polygon& polygon, double target, Polygon& out);

}  // namespace rpt
