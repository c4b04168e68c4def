// Two vectors that one line constructs, and one that grows later.
#include <vector>

int main() {
    const int n = 1 << 18;
    std::vector<double> source(n), target(n);
    std::vector<double> grown;
    grown.resize(n);
    for (int round = 0; round < 3000; round++)
        for (int i = 0; i < n; i++) target[i] += source[i] * grown[i];
    return target[5] != 0;
}
