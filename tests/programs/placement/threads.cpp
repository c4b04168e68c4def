// Starts a std::thread, which reports. As a library, it stands in for a runtime that is written in C++.
#include "report.h"

#include <thread>

extern "C" void team() {
    // Never joined, so a place that it was given stays taken.
    auto *thread = new std::thread([] { report("thread", 1); });
    pthread_timedjoin_np(thread->native_handle(), nullptr, nullptr);
}

int main() {
    team();
    report("main", 0);
}
