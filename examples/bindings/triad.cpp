// Two threads each do a triad of 1,000 elements, which is 2,000 FLOPs.
//
//     c++ -O2 triad.cpp $(eaves sdk --cflags --libs) -o triad
//     eaves stat -g FLOPS_DP -m -- ./triad
#include <eaves.h>

#include <cstdio>
#include <string>
#include <thread>
#include <vector>

using Vector = std::vector<double>;

static void triad(Vector &a, const Vector &b, const Vector &c, const Vector &d)
{
    EAVES_SCOPE(__func__);
    for (std::size_t i = 0; i < a.size(); i++)
        a[i] = b[i] + c[i] * d[i];
}

int main()
{
    const Vector input(1000, 1.5);
    Vector first(1000), second(1000);
    {
        const std::string name = "both";
        eaves::ProcessScope both(name);
        std::thread other([&] { triad(second, input, input, input); });
        triad(first, input, input, input);
        other.join();
    }
    double flops;
    if (eaves_read("triad", "flops_dp", &flops) == EAVES_OK)
        std::printf("%.0f FLOPs on this thread\n", flops);
    return first != second;
}
