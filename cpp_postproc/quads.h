// Four corners for a finished polygon.
#pragma once

#include "geometry.h"

namespace rpt {

// Replaces each polygon in a picture of this size by its minimum-area rectangle, fitted into
// the picture. One that has four points already stays as it is.
void to_quads(std::vector<Polygon>& polygons, int width, int height);

}  // namespace rpt
