// See workload.c.
#include <cstdlib>
#include <filesystem>
#include <future>
#include <iostream>
#include <stdexcept>

static double sum()
{
    double result = 0;
    for (int i = 1; i <= 1000000; i++)
        result += 1.0 / i;
    return result;
}

int main()
{
    auto other = std::async(std::launch::async, sum);
    std::cout.precision(15);
    std::cout << "sum " << sum() + other.get() << '\n';
    try {
        std::async(std::launch::async, [] { throw std::runtime_error("from a thread"); }).get();
    } catch (const std::exception &error) {
        std::cout << error.what() << '\n';
    }
    std::cout << "child " << WEXITSTATUS(std::system("exit 7")) << '\n';
    std::cout << "size " << std::filesystem::file_size("/proc/self/exe") << '\n';
    return 3;
}
