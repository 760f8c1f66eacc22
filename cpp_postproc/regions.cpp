#include "regions.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "trace.h"

namespace rpt {
namespace {

struct Run {
    int y, begin, end;
    size_t parent;  // An earlier run of the same region, or this one if it is the first.
};

struct Totals {
    double probability = 0, log_distance = 0;
    std::int64_t pixels = 0, finite_pixels = 0;
};

// Most of a map is background. A block is tested without branches, which compilers turn
// into whatever vector instructions the target has.
int skip_empty_blocks(const float* row, int x, int columns, float threshold) {
    constexpr int kBlock = 32;
    for (; x <= columns - kBlock; x += kBlock) {
        const float* block = row + x;
        int any = 0;
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC unroll 8  // GCC would otherwise unroll the loop first, and then not vectorise it.
#endif
        for (int i = 0; i < kBlock; ++i) any |= block[i] > threshold ? -1 : 0;
        if (any) break;
    }
    return x;
}

size_t find_root(std::vector<Run>& runs, size_t i) {
    while (runs[i].parent != i) {
        runs[i].parent = runs[runs[i].parent].parent;
        i = runs[i].parent;
    }
    return i;
}

void join(std::vector<Run>& runs, size_t a, size_t b) {
    a = find_root(runs, a);
    b = find_root(runs, b);
    runs[std::max(a, b)].parent = std::min(a, b);
}

std::vector<Run> find_runs(const Map& map, float threshold) {
    std::vector<Run> runs;
    size_t above = 0;  // The first run of the previous row that can still touch a new one.
    for (int y = 0; y < map.rows; ++y) {
        const float* row = map.row(y);
        const size_t row_begin = runs.size();
        for (int x = 0;;) {
            x = skip_empty_blocks(row, x, map.columns, threshold);
            while (x < map.columns && !(row[x] > threshold)) ++x;
            if (x == map.columns) break;
            const int begin = x;
            while (x < map.columns && row[x] > threshold) ++x;

            const size_t run = runs.size();
            runs.push_back({y, begin, x, run});
            while (above < row_begin && runs[above].end < begin) ++above;
            for (size_t i = above; i < row_begin && runs[i].begin <= x; ++i) join(runs, i, run);
        }
        above = row_begin;
    }
    return runs;
}

void add_probability(const Map& probability, const Run& run, Totals& totals) {
    const float* row = probability.row(run.y);
    double sum = 0;
    for (int x = run.begin; x < run.end; ++x) sum += std::min(row[x], 1.0f);
    totals.probability += sum;
    totals.pixels += run.end - run.begin;
}

void add_log_distance(const Map& log_distance, int factor, const Run& run, Totals& totals) {
    const float* value = log_distance.row(run.y / factor) + run.begin / factor;
    double sum = 0;
    int count = 0;
    int share = factor - run.begin % factor;  // Pixels of the run under the current value.
    for (int left = run.end - run.begin; left > 0; left -= share, share = factor, ++value) {
        share = std::min(share, left);
        if (!std::isfinite(*value)) continue;
        sum += static_cast<double>(*value) * share;
        count += share;
    }
    totals.log_distance += sum;
    totals.finite_pixels += count;
}

}  // namespace

std::vector<Region> find_regions(const Map& probability, float threshold,
                                 const Map* log_distance, int factor) {
    const std::vector<Run> runs = find_runs(probability, threshold);
    std::vector<size_t> labels(runs.size());
    std::vector<Region> regions;
    std::vector<Totals> totals;
    for (size_t i = 0; i < runs.size(); ++i) {
        const Run& run = runs[i];
        if (run.parent == i) {
            labels[i] = regions.size();
            regions.push_back({run.begin, run.y, true, true, 0, 0});
            totals.emplace_back();
        } else {
            labels[i] = labels[run.parent];
        }
        Region& region = regions[labels[i]];
        region.is_one_row &= run.y == region.y;
        region.is_one_column &= run.begin == region.x && run.end == region.x + 1;
        add_probability(probability, run, totals[labels[i]]);
        if (log_distance) add_log_distance(*log_distance, factor, run, totals[labels[i]]);
    }
    for (size_t i = 0; i < regions.size(); ++i) {
        const Totals& total = totals[i];
        regions[i].score = total.probability / static_cast<double>(total.pixels);
        regions[i].log_distance =
            total.finite_pixels ? total.log_distance / static_cast<double>(total.finite_pixels)
                                : std::numeric_limits<double>::quiet_NaN();
    }
    return regions;
}

void trace_region(const Map& probability, float threshold, const Region& region, Polygon& out) {
    const auto is_inside = [threshold](float value) { return value > threshold; };
    const auto crossing = [threshold](float inner, float outer) {
        // Values beyond [0, 1] count as 0 or 1, and NaN as 0.
        const float high = std::min(inner, 1.0f), low = outer > 0 ? outer : 0.0f;
        const float t = (high - threshold) / (high - low);
        // Off the pixel centres, so that the boundary never touches itself.
        return t > 0.001f ? std::min(t, 0.999f) : 0.001f;
    };
    trace(probability, region.x, region.y, is_inside, crossing, out);
}

}  // namespace rpt
