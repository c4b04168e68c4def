// A loop that is written in a header of the standard library.
#include <numeric>
#include <vector>

__attribute__((noipa)) double dot(const std::vector<double> &x)
{
    return std::inner_product(x.begin(), x.end(), x.begin(), 0.0); // call
}

int main()
{
    return dot(std::vector<double>(1000000)) != 0;
}
