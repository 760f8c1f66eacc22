// From a shape on the map to a valid polygon in the picture: scale, clip, round and order.
#pragma once

#include "geometry.h"

namespace rpt {

class Picture {
public:
    Picture(Point scale, int width, int height);

    // Each of these takes map coordinates and writes picture coordinates. It returns false
    // if the result is not a valid polygon.

    // The part of `shape` that is in the picture.
    bool place(const Polygon& shape, Polygon& out);
    // Four points, also where the border cuts the rectangle into more or fewer.
    bool place_quad(const Rectangle& rectangle, Polygon& out);
    // The upright box round the rectangle: the last resort for a shape lost in rounding.
    bool place_box(const Rectangle& rectangle, Polygon& out);

    // Rotates a placed polygon to start at the top left of text that fills `rectangle`.
    void start_at_top_left(const Rectangle& rectangle, Polygon& polygon) const;

private:
    Point scaled(Point p) const { return {p.x * scale_.x, p.y * scale_.y}; }
    Point clamped(Point p) const;
    bool contains(const Polygon& polygon) const;
    bool round_and_check(Polygon& polygon) const;
    Point reading_direction(const Rectangle& rectangle) const;

    Point scale_, size_;
    Polygon frame_, visible_, candidate_, overlap_, scratch_;
};

}  // namespace rpt
