# shellcheck shell=sh
# shellcheck source=tests/guest/inside/checks.sh
. /checks.sh
cd /tmp || exit

for compiler in gcc g++ clang clang++; do
    eaves stat -g FLOPS_DP -m -o "$compiler.csv" -- "triad-$compiler" 100013
    check "$compiler: a triad has 2n FLOPs" near "$(figure "$compiler.csv" triad sum flops_dp)" 200026 0
    check "$compiler: they are 512 bits wide" near "$(figure "$compiler.csv" triad sum flops_dp_512)" 200026 1
done
check "masks, broadcasts, gathers and scatters" eaves stat -g FLOPS_DP,FLOPS_SP,DATA,BRANCH -m -- instructions avx512
check "vector and mask registers survive signals" eaves stat -g FLOPS_DP -m -- signals avx512
finish
