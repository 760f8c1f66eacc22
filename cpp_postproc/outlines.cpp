#include "outlines.h"

#include <algorithm>
#include <cmath>
#include <complex>

namespace rpt {
namespace {

// A region fills less of its rectangle the rounder it is. Turning may add this multiple of
// the unfilled area, so a region with sharp corners keeps its own direction.
constexpr double kSlack = 2;
// A vote for no direction, about as strong as one long word's.
constexpr double kDoubt = 0.5;
// The height of a ripple, in map pixels. Any more that a region leaves unfilled is its shape.
constexpr double kRipple = 0.2;
// The area that marching squares cuts from the four corners of a perfect rectangle.
constexpr double kBevels = 0.5;

double fourth_power(double x) { return x * x * x * x; }

// About how far all sides must move in for the rectangle to lose this area.
double inset_for(double excess, const Rectangle& box) {
    return excess / (2 * (box.width + box.height));
}

// The mean of the long words' axes, as unit vectors at four times their angle, so that quarter
// turns count alike. It is as much shorter than 1 as the words disagree.
std::complex<double> mean_direction(const std::vector<Outline>& outlines) {
    std::complex<double> sum;
    double weights = kDoubt;
    for (const Outline& outline : outlines) {
        const Rectangle& box = outline.rectangle;
        const std::complex<double> axis(box.axis.x, box.axis.y), twice = axis * axis;
        const double weight = fourth_power((box.width - box.height) / (box.width + box.height));
        sum += twice * twice * weight;
        weights += weight;
    }
    return sum / weights;
}

}  // namespace

std::vector<Outline> trace_outlines(const Map& probability, const std::vector<Region>& regions) {
    std::vector<Outline> outlines;
    outlines.reserve(regions.size());
    Polygon points, hull, scratch;
    for (const Region& region : regions) {
        trace_region(probability, region, points);
        hull_candidates(points, scratch);
        convex_hull(scratch, hull);
        if (hull.size() < 3) hull = points;
        // Marching squares bevels corners, which would stand a lone pixel on its tip.
        outlines.push_back(
            {points, hull, region.is_bar() ? upright_rectangle(hull) : min_area_rectangle(hull)});
    }
    return outlines;
}

void align(std::vector<Outline>& outlines) {
    const std::complex<double> direction = mean_direction(outlines);
    const double angle = std::arg(direction) / 4;
    const Point axis{std::cos(angle), std::sin(angle)};
    const double slack = kSlack * fourth_power(std::abs(direction));
    for (Outline& outline : outlines) {
        const double own = outline.rectangle.width * outline.rectangle.height;
        const Rectangle turned = rectangle_along(outline.hull, axis);
        const double excess = turned.width * turned.height - own;
        if (excess < 0 || excess > slack * (own - area(outline.hull))) continue;
        // Back to about its own area: growing a larger one would make the word too large.
        outline.rectangle = turned.grown(-inset_for(excess, turned));
    }
}

Rectangle mean_rectangle(const Outline& outline) {
    const Rectangle& box = outline.rectangle;
    const double unfilled = box.width * box.height - area(outline.points) - kBevels;
    return unfilled > 0 ? box.grown(-std::min(inset_for(unfilled, box), kRipple)) : box;
}

}  // namespace rpt
