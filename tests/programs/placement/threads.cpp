// Starts a std::thread, which reports. As a library, it stands in for a runtime that is written in C++.
#include "report.h"

#include <atomic>
#include <thread>

extern "C" void team() {
    static std::atomic<bool> has_reported;
    // The thread is never joined, so the CPU that it was given stays in use.
    new std::thread([] {
        report("thread", 1);
        has_reported = true;
    });
    while (!has_reported) std::this_thread::yield();
}

int main() {
    team();
    report("main", 0);
}
