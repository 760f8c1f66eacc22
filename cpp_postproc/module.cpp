// The Python binding: arrays in and out, and the GIL.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "extract.h"
#include "quads.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace {

using Input = nb::ndarray<const float, nb::ndim<2>, nb::device::cpu>;

// Keeps every index, also on the finer grid that regions are grown on, within an int.
constexpr size_t kMaxSide = size_t{1} << 24;

// Borrows the array if the elements of a row are adjacent, and else copies it to `storage`.
rpt::Map as_map(const Input& array, std::vector<float>& storage) {
    if (array.shape(0) > kMaxSide || array.shape(1) > kMaxSide) {
        throw std::invalid_argument("a map may have at most 2**24 rows and columns");
    }
    const int rows = static_cast<int>(array.shape(0)), columns = static_cast<int>(array.shape(1));
    if (array.stride(1) == 1) {
        return {array.data(), rows, columns, static_cast<std::ptrdiff_t>(array.stride(0))};
    }
    storage.reserve(array.size());
    for (int y = 0; y < rows; ++y) {
        for (int x = 0; x < columns; ++x) {
            storage.push_back(array.data()[y * array.stride(0) + x * array.stride(1)]);
        }
    }
    return {storage.data(), rows, columns, columns};
}

template <class T>
nb::ndarray<nb::numpy, T> to_numpy(std::vector<T>& values, std::initializer_list<size_t> shape) {
    auto owned = std::make_unique<std::vector<T>>(std::move(values));
    owned->reserve(1);  // An empty array needs an address too.
    T* data = owned->data();
    nb::capsule owner(owned.get(),
                      [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
    owned.release();
    return nb::ndarray<nb::numpy, T>(data, shape, owner);
}

nb::tuple extract(const Input& probability, const std::optional<Input>& log_distance,
                  double scale_x, double scale_y, int width, int height, double threshold,
                  double min_score, double min_size, double unclip_ratio, double straight_fill) {
    const rpt::Settings settings{scale_x,   scale_y,  width,        height,        threshold,
                                 min_score, min_size, unclip_ratio, straight_fill};
    rpt::Detections found;
    {
        nb::gil_scoped_release release;
        std::vector<float> probability_copy, distance_copy;
        std::optional<rpt::Map> distance_map;
        if (log_distance) distance_map = as_map(*log_distance, distance_copy);
        found = rpt::extract(as_map(probability, probability_copy),
                             distance_map ? &*distance_map : nullptr, settings);
    }
    const size_t count = found.scores.size(), points = found.points.size() / 2;
    return nb::make_tuple(to_numpy(found.points, {points, 2}), to_numpy(found.offsets, {count + 1}),
                          to_numpy(found.scores, {count}), to_numpy(found.distances, {count}));
}

using Points = nb::ndarray<const float, nb::shape<-1, 2>, nb::c_contig, nb::device::cpu>;

nb::ndarray<nb::numpy, float> quads(const std::vector<Points>& arrays, int width, int height) {
    std::vector<float> corners;
    {
        nb::gil_scoped_release release;
        std::vector<rpt::Polygon> polygons(arrays.size());
        for (size_t i = 0; i < arrays.size(); ++i) {
            const float* xy = arrays[i].data();
            for (size_t k = 0; k < arrays[i].size(); k += 2) {
                if (!std::isfinite(xy[k] + xy[k + 1])) {
                    throw std::invalid_argument("a polygon has a point that is not finite");
                }
                polygons[i].push_back({xy[k], xy[k + 1]});
            }
        }
        rpt::to_quads(polygons, width, height);
        for (const rpt::Polygon& quad : polygons) {
            for (rpt::Point p : quad) {
                corners.push_back(static_cast<float>(p.x));
                corners.push_back(static_cast<float>(p.y));
            }
        }
    }
    return to_numpy(corners, {arrays.size(), 4, 2});
}

}  // namespace

NB_MODULE(_postproc, module) {
    module.doc() = "The compiled post-processor: a probability map in, polygons out.";
    module.def("extract", &extract, "probability"_a, "log_distance"_a.none(), nb::kw_only(),
               "scale_x"_a, "scale_y"_a, "width"_a, "height"_a, "threshold"_a, "min_score"_a,
               "min_size"_a, "unclip_ratio"_a, "straight_fill"_a,
               "Return (points, offsets, scores, distances) for the text regions of a map.\n\n"
               "Polygon i is points[offsets[i]:offsets[i + 1]], in pixels of the picture.");
    module.def("quads", &quads, "polygons"_a, nb::kw_only(), "width"_a, "height"_a,
               "Return the four corners of each polygon, as [N, 4, 2].");
}
