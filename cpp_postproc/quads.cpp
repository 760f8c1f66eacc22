#include "quads.h"

#include <stdexcept>

#include "picture.h"

namespace rpt {

void to_quads(std::vector<Polygon>& polygons, int width, int height) {
    Picture picture({1, 1}, width, height);
    Polygon hull;
    for (Polygon& polygon : polygons) {
        if (polygon.size() == 4) continue;
        convex_hull(polygon, hull);
        if (hull.size() < 3) throw std::invalid_argument("a polygon has no area");
        const Rectangle box = min_area_rectangle(hull);
        if (!picture.place_quad(box, polygon) && !picture.place_box(box, polygon)) {
            throw std::invalid_argument("a polygon lies outside the picture");
        }
        picture.start_at_top_left(box, polygon);
    }
}

}  // namespace rpt
