// Occupies each of TBB's threads with one task, which reports the thread's affinity.
#include "report.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <thread>

int main() {
    const int workers = tbb::this_task_arena::max_concurrency();
    std::atomic<int> arrived{0};
    auto task = [&](int) {
        report("tbb", tbb::this_task_arena::current_thread_index());
        for (arrived++; arrived < workers;) std::this_thread::yield();
    };
    tbb::parallel_for(0, workers, task, tbb::simple_partitioner());
}
